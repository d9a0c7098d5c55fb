#include "sandbox-helper/supervisor/process_tree.hpp"

#include <sys/wait.h>

#include <csignal>
#include <utility>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace beneath {
namespace {

template <class Predicate>
std::vector<pid_t> processes_where(const Predicate& wanted) {
  std::vector<pid_t> found;
  for (const DirEntry& entry : list_directory(AT_FDCWD, "/proc").value_or(std::vector<DirEntry>{})) {
    const auto pid = parse_number<pid_t>(entry.name);
    if (pid && wanted(*pid)) found.push_back(*pid);
  }
  return found;
}

// The kernel's list is quick enough to catch a process that keeps forking and exiting, but is not always built in.
std::vector<pid_t> children() {
  const pid_t self = ::getpid();
  std::vector<pid_t> found;
  const std::string list = read_file(AT_FDCWD, cat("/proc/self/task/", self, "/children"), 64 << 20).value_or("");
  for (const std::string_view word : split(list, ' ')) {
    if (const auto pid = parse_number<pid_t>(word); pid > 0) found.push_back(*pid);
  }
  if (!found.empty()) return found;
  return processes_where([&](pid_t pid) {
    const auto kin = kin_of(pid);
    return kin && kin->parent == self;
  });
}

}  // namespace

std::string_view proc_field(std::string_view text, std::string_view key) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    const std::string_view rest = text.substr(at + key.size());
    if ((at == 0 || text[at - 1] == '\n') && rest.starts_with(':')) return trim(rest.substr(1, rest.find('\n') - 1));
  }
  return {};
}

std::optional<Kin> kin_of(pid_t pid) {
  const auto stat = read_file(AT_FDCWD, cat("/proc/", pid, "/stat"), 4096);
  if (!stat) return std::nullopt;
  // The name before the last parenthesis is the process's own choice.
  const auto fields = split(std::string_view(*stat).substr(stat->rfind(')') + 1), ' ');
  if (fields.size() < 3) return std::nullopt;
  return Kin{parse_number<pid_t>(fields[1]).value_or(0), parse_number<pid_t>(fields[2]).value_or(0)};
}

bool descends_from(pid_t pid, pid_t ancestor) {
  for (pid_t current = pid, child = 0; current > 1;) {
    if (const auto kin = kin_of(current)) {
      if (kin->parent == ancestor) return true;
      child = std::exchange(current, kin->parent);
      continue;
    }
    // It may have just been reaped, and its children moved up. If not, it is hidden from us, and none of ours is.
    const auto moved = child != 0 ? kin_of(child) : std::nullopt;
    if (child == 0 || (moved && moved->parent == current)) return false;
    current = pid;
    child = 0;
  }
  return false;
}

std::vector<pid_t> descendants() {
  return processes_where([self = ::getpid()](pid_t pid) { return descends_from(pid, self); });
}

std::vector<pid_t> threads_of(pid_t process) {
  std::vector<pid_t> threads;
  for (const DirEntry& entry :
       list_directory(AT_FDCWD, cat("/proc/", process, "/task")).value_or(std::vector<DirEntry>{}))
    threads.push_back(parse_number<pid_t>(entry.name).value_or(0));
  return threads;
}

std::vector<OpenFile> files_of_descendants() {
  std::vector<OpenFile> files;
  for (const pid_t process : descendants()) {
    const auto table = open_at(AT_FDCWD, cat("/proc/", process, "/fd"), O_RDONLY);
    if (!table) continue;
    for (const DirEntry& entry : list_directory(table->get()).value_or(std::vector<DirEntry>{})) {
      const auto name = read_link(table->get(), entry.name);
      if (name) files.push_back({process, parse_number<int>(entry.name).value_or(-1), *name});
    }
  }
  return files;
}

bool end_descendants() {
  // Only children are signalled: until we reap one, its id cannot pass to a stranger. Its own children then become
  // ours.
  for (bool any = false;; any = true) {
    pid_t reaped = 0;
    while ((reaped = ::waitpid(-1, nullptr, WNOHANG | __WALL)) > 0) continue;
    if (reaped < 0) return any;
    for (const pid_t child : children()) ::kill(child, SIGKILL);
    // Not a wait for one of them: a traced child cannot be reaped until its tracer has died too.
    sigset_t ended;
    ::sigemptyset(&ended);
    ::sigaddset(&ended, SIGCHLD);
    const timespec moment{0, 5'000'000};
    ::sigtimedwait(&ended, nullptr, &moment);
  }
}

}  // namespace beneath
