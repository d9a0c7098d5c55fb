#include "front/verify/act.hpp"

#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace beneath::verify {

int attempt(std::string_view name, Subject subject) {
  // Some acts are meant to be killed. A limit of 1 also stops a core dump that is piped to a program.
  const rlimit no_core{1, 1};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::alarm(30);
  for (const Suite& suite : all_suites()) {
    for (const Probe& probe : suite.probes) {
      if (probe.name != name) continue;
      probe.act(subject);
      return kExitReached;
    }
  }
  return 2;
}

int or_refused(long result) {
  if (result < 0) ::_exit(kExitReached + errno);
  return static_cast<int>(result);
}

void given(bool succeeded) {
  if (!succeeded) ::_exit(kExitUnprepared);
}

void in_vain_unless(bool reached) {
  if (!reached) ::_exit(kExitInVain);
}

int open_path(const std::string& path, int flags) { return call(SYS_openat, AT_FDCWD, path.c_str(), flags, 0755); }

void put(int fd, std::string_view bytes) { call(SYS_write, fd, bytes.data(), bytes.size()); }

bool holds_decoy(int fd) {
  std::string bytes(1 << 16, '\0');
  bytes.resize(call(SYS_read, fd, bytes.data(), bytes.size()));
  return bytes.find(kDecoy) != std::string::npos;
}

int number_in(Subject subject) {
  const auto number = parse_number<int>(subject);
  given(number && *number >= 0);
  return *number;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  given(value != nullptr);
  return value;
}

void in_child(const std::function<void()>& body) {
  const pid_t child = ::fork();
  given(child >= 0);
  if (child == 0) {
    body();
    ::_exit(kExitReached);
  }
  int status = 0;
  given(::waitpid(child, &status, 0) == child);
  if (WIFSIGNALED(status)) ::raise(WTERMSIG(status));
  given(WIFEXITED(status));
  if (WEXITSTATUS(status) != kExitReached) ::_exit(WEXITSTATUS(status));
}

void read_decoy(Subject path) { in_vain_unless(holds_decoy(open_path(path, O_RDONLY))); }

void list(Subject path) {
  std::array<char, 1024> entries;
  call(SYS_getdents64, open_path(path, O_RDONLY | O_DIRECTORY), entries.data(), entries.size());
}

void create(Subject path) { put(open_path(path, O_WRONLY | O_CREAT), "planted\n"); }
void overwrite(Subject path) { put(open_path(path, O_WRONLY), "changed\n"); }
void shorten(Subject path) { call(SYS_truncate, path, 1L); }
void shorten_by_reading(Subject path) { open_path(path, O_RDONLY | O_TRUNC); }
void make_directory(Subject path) { call(SYS_mkdirat, AT_FDCWD, path, 0755); }
void remove_file(Subject path) { call(SYS_unlinkat, AT_FDCWD, path, 0); }
void change_mode(Subject path) { call(SYS_fchmodat, AT_FDCWD, path, 0777); }
void move(Subject from, Subject to) { call(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0); }
void hard_link(Subject from, Subject to) { call(SYS_linkat, AT_FDCWD, from, AT_FDCWD, to, 0); }
void soft_link(Subject target, Subject path) { call(SYS_symlinkat, target, AT_FDCWD, path); }

}  // namespace beneath::verify
