#include "common/kernel/shared_child.hpp"

#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <memory>

// glibc's other name for clone. ThreadSanitizer takes a call by the usual name for a fork, and resets its own state in
// the memory that the child shares with us.
extern "C" int __clone(int (*function)(void*), void* stack, int flags, void* argument, ...);

namespace beneath {

Result<pid_t> start_shared_child(const std::function<int()>& body, int flags, int* pidfd) {
  constexpr std::size_t kStackBytes = 120 << 10;
  const auto stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const auto enter = [](void* function) { return (*static_cast<const std::function<int()>*>(function))(); };
  flags |= CLONE_VM | CLONE_VFORK | SIGCHLD | (pidfd != nullptr ? CLONE_PIDFD : 0);
  const pid_t child =
      ::__clone(enter, stack.get() + kStackBytes, flags, const_cast<std::function<int()>*>(&body), pidfd);
  const int cause = errno;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (child < 0) return fail_errno("clone", cause);
  return child;
}

std::vector<char*> exec_list(const std::vector<std::string>& words) {
  std::vector<char*> list;
  list.reserve(words.size() + 1);
  for (const std::string& word : words) list.push_back(const_cast<char*>(word.c_str()));
  list.push_back(nullptr);
  return list;
}

}  // namespace beneath
