#include "launcher/policy/ask_git.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/bytes.hpp"
#include "common/kernel/shared_child.hpp"

namespace beneath::policy {
namespace {

constexpr int kPatienceMs = 5000;

// One that no sandbox could have put there.
std::string find_git(const View& view) {
  for (const std::string_view directory : split(variable("PATH"), ':')) {
    const std::string path = join_path(directory, "git");
    if (path.starts_with('/') && ::access(path.c_str(), X_OK) == 0 && view.trusts(trace_links(path))) return path;
  }
  return "";
}

// Git also tries a condition on the path by which the shell came to the root.
std::string spelling_of(const std::string& root) {
  for (std::string_view above = variable("PWD"); above.size() > 1 && above.starts_with('/'); above = parent_of(above)) {
    if (trace_links(above).end == root) return std::string(above);
  }
  return root;
}

// A sandbox may have left a FIFO where git expects a file, so this does not wait for ever.
Result<std::string> output_of(const std::vector<std::string>& argv, const std::vector<std::string>& env) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("pipe");
  const Fd reader(ends[0]);
  Fd writer(ends[1]);
  posix_spawn_file_actions_t streams;
  ::posix_spawn_file_actions_init(&streams);
  ::posix_spawn_file_actions_adddup2(&streams, writer.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&streams, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int failed =
      ::posix_spawn(&child, argv[0].c_str(), &streams, nullptr, exec_list(argv).data(), exec_list(env).data());
  ::posix_spawn_file_actions_destroy(&streams);
  if (failed != 0) return fail_errno(argv[0], failed);
  writer.reset();

  std::string output;
  std::array<char, 16384> buffer;
  ssize_t got = 1;
  for (pollfd ready{reader.get(), POLLIN, 0}; got > 0 && output.size() <= 4 * git::kMaxConfigBytes;) {
    if (TEMP_FAILURE_RETRY(::poll(&ready, 1, kPatienceMs)) != 1) break;
    got = ::read(reader.get(), buffer.data(), buffer.size());
    output.append(buffer.data(), std::max<ssize_t>(got, 0));
  }
  if (got != 0) ::kill(child, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(child, &status, 0));
  if (got != 0) return fail(Code::invalid_config, "`git config --list` does not come to an end in this workspace");
  if (status != 0) return fail(Code::not_found, "git cannot read its config");
  return output;
}

}  // namespace

Result<std::vector<ListedEntry>> ask_git_for_global_config(const View& view) {
  const std::string& root = view.spec.root();
  std::vector<std::string> env{"PWD=" + spelling_of(root)};
  for (const char* name :
       {"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"}) {
    if (!variable(name).empty()) env.push_back(cat(name, '=', variable(name)));
  }
  const std::string output = TRY(output_of({find_git(view), "-C", root, "-c", "safe.directory=" + root, "--no-pager",
                                            "config", "--list", "--null", "--show-scope", "--show-origin"},
                                           env));
  std::vector<ListedEntry> entries;
  for (git::Bytes fields(output); fields.left() > 0;) {
    const std::string_view scope = fields.until('\0');
    const std::string_view origin = fields.until('\0');
    const std::string_view setting = fields.until('\0');
    if (scope != "global") continue;
    const std::size_t end = setting.find('\n');
    entries.push_back({std::string(origin.substr(origin.find(':') + 1)), {std::string(setting.substr(0, end))}});
    if (end != std::string_view::npos) entries.back().entry.value = setting.substr(end + 1);
  }
  return entries;
}

}  // namespace beneath::policy
