#include "launcher/launch/child.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/base/path.hpp"
#include "common/kernel/shared_child.hpp"
#include "common/plan/protocol.hpp"

namespace beneath {

Result<Child> start_child(const std::string& program, const std::array<int, 3>& streams,
                          const std::vector<std::string>& environment) {
  auto [ours, theirs] = TRY(Channel::make_pair());
  std::array<int, 4> sources{streams[0], streams[1], streams[2], theirs.fd()};
  const std::vector<std::string> name{std::string(last_component(program))};
  const std::vector<char*> words = exec_list(name);
  const std::vector<char*> variables = exec_list(environment);
  int exec_error = 0;
  int pidfd = -1;
  const pid_t pid = TRY(start_shared_child(
      [&] {
        // Moved out of the way first, since one may stand where another is to go. These are the bare calls, or
        // a sanitizer would take our descriptors for the parent's.
        for (int& source : sources)
          source = static_cast<int>(::syscall(SYS_fcntl, source, F_DUPFD_CLOEXEC, kControlFd + 1));
        int target = 0;
        while (target <= kControlFd && sources[target] >= 0 &&
               ::syscall(SYS_dup3, sources[target], target, 0) == target)
          ++target;
        if (target > kControlFd) ::execve(program.c_str(), words.data(), variables.data());
        exec_error = errno;
        return 125;
      },
      0, &pidfd));
  Child child{pid, Fd(pidfd), std::move(ours)};
  if (exec_error == 0) return child;
  siginfo_t ended{};
  TEMP_FAILURE_RETRY(::waitid(P_PIDFD, pidfd, &ended, WEXITED));
  return fail(Code::sandbox_unavailable, fail_errno("cannot start " + program, exec_error).value().message);
}

}  // namespace beneath
