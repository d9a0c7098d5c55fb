#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/kernel/shared_child.hpp"
#include "launcher/history/history.hpp"
#include "launcher/history/replay.hpp"

namespace beneath::history {
namespace {

constexpr off_t kLargest = 32 << 20;

Fd holding(std::string_view text) {
  Fd file(::memfd_create("diff", MFD_CLOEXEC));
  return write_all(file.get(), text) && ::lseek(file.get(), 0, SEEK_SET) == 0 ? std::move(file) : Fd();
}

// The system's diff, never one from the PATH, where a sandbox may write. It is given no name and no environment.
Result<std::string> run_diff(int before, int after) {
  const Fd output = holding("");
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (const auto& [from, to] : {std::pair(before, 0), {output.get(), 1}, {output.get(), 2}, {after, 3}})
    ::posix_spawn_file_actions_adddup2(&actions, from, to);
  const std::vector<std::string> words{"diff", "-u", "-", "/dev/fd/3"};
  pid_t child = 0;
  int cause = ENOENT;
  for (const char* program : {"/usr/bin/diff", "/bin/diff", "/run/current-system/sw/bin/diff"}) {
    if (cause != ENOENT) break;
    cause = ::posix_spawn(&child, program, &actions, nullptr, exec_list(words).data(), std::array<char*, 1>{}.data());
  }
  ::posix_spawn_file_actions_destroy(&actions);
  if (cause != 0) return fail_errno("--diff needs /usr/bin/diff", cause);
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(child, &status, 0));
  ::lseek(output.get(), 0, SEEK_SET);
  std::string text = TRY(read_all(output.get(), 4 * kLargest));
  if (!WIFEXITED(status) || WEXITSTATUS(status) > 1)
    return fail(Code::command_failed, cat("diff failed: ", trim(text)));
  if (!text.starts_with("--- ")) return text.empty() ? text : "Binary files differ\n";
  return text.substr(text.find("\n@@") + 1);
}

// What is at the node's place, if it is still as the steps left it; or what a later step has saved of that.
Fd content_after(Replay& replay, const Node& node, journal::StepId last) {
  const std::string path = node.path();
  const auto status = replay.viewer().status(path);
  if (!status || (node.left && *node.left != journal::stamp_of(*status))) {
    return node.left ? replay.steps().open_content(replay.steps().find_later(last, path, *node.left)) : Fd();
  }
  if (S_ISLNK(status->stx_mode))
    return holding(read_link(replay.viewer().open(path, O_PATH).get(), "").value_or("") + '\n');
  return S_ISREG(status->stx_mode) ? replay.viewer().open(path, O_RDONLY) : holding("");
}

Fd content_before(Replay& replay, const Node& node, journal::StepId last) {
  if (node.before && !S_ISREG(node.before->stamp.mode))
    return holding(node.before->target.empty() ? "" : node.before->target + '\n');
  if (!node.needs_content) return node.parent != nullptr ? content_after(replay, node, last) : Fd();
  const std::string source = replay.content_of(node);
  if (!source.empty()) return replay.steps().open_content(source);
  return replay.is_saved(node) ? replay.viewer().open(node.origin, O_RDONLY) : Fd();
}

bool is_too_large(int file) {
  struct stat status{};
  return ::fstat(file, &status) != 0 || status.st_size > kLargest;
}

std::string octal(std::uint32_t mode) {
  std::array<char, 12> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), mode, 8).ptr};
}

std::string painted(std::string_view line, std::string_view colour) {
  const std::string safe = printable(line, "\t");
  return colour.empty() ? safe + '\n' : cat("\033[", colour, 'm', safe, "\033[m\n");
}

}  // namespace

Result<> show_diff(const std::string& root, const StepChoice& choice, bool colour,
                   const std::function<Result<>(std::string_view)>& write) {
  const Steps steps = TRY(Steps::open(root));
  Replay replay(steps);
  journal::StepId last = 0;
  for (const Step& step : TRY(choose_steps(steps, choice))) {
    TRY(replay.add(step));
    last = step.info.id;
  }
  for (const auto& [file, path, was, is] : net_changes(replay)) {
    const bool in_git = cat('/', file.path, '/').find("/.git/") != std::string::npos;
    // A file that git ignores is shown if it has been edited, but a tree that was built or cleared away is not.
    if (file.is_directory || in_git ||
        (file.ignored && file.kind != FileChange::Kind::modified && file.path.find('/') != std::string::npos)) {
      continue;
    }
    const Fd before = was != nullptr ? content_before(replay, *was, last) : holding("");
    const Fd after = is != nullptr ? content_after(replay, *is, last) : holding("");
    std::string body = !before ? "What it held was not saved\n" : "It has been changed again since\n";
    if (before && after) {
      body = is_too_large(before.get()) || is_too_large(after.get()) ? "Too large to compare\n"
                                                                     : TRY(run_diff(before.get(), after.get()));
    }
    const std::string_view bold = colour ? "1" : "";
    std::string text;
    if (was != nullptr && is != nullptr && was->before && is->left && was->before->stamp.mode != is->left->mode) {
      text +=
          painted(cat("mode ", octal(was->before->stamp.mode), " -> ", octal(is->left->mode), ' ', file.path), bold);
    }
    text += painted(was != nullptr ? "--- a/" + file.path : "--- /dev/null", bold);
    text += painted(is != nullptr ? "+++ b/" + file.path : "+++ /dev/null", bold);
    for (const std::string_view line : split(body, '\n')) {
      text += painted(line, !colour ? "" : line[0] == '+' ? "32" : line[0] == '-' ? "31" : line[0] == '@' ? "36" : "");
    }
    TRY(write(text));
  }
  return {};
}

}  // namespace beneath::history
