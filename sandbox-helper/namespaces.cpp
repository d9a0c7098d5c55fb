#include "sandbox-helper/namespaces.hpp"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/file.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath {
namespace {

Result<> write_setting(const char* path, std::string_view value) {
  const Fd file = TRY(open_at(AT_FDCWD, path, O_WRONLY));
  return checked(::write(file.get(), value.data(), value.size()), path);
}

// Each id is mapped to itself, so that git's ownership check means what it does outside.
Result<> map_ids(uid_t uid, gid_t gid) {
  TRY(write_setting("/proc/self/uid_map", cat(uid, " ", uid, " 1")));
  TRY(write_setting("/proc/self/setgroups", "deny"));
  return write_setting("/proc/self/gid_map", cat(gid, " ", gid, " 1"));
}

}  // namespace

std::optional<std::string> enter_namespaces(const std::function<Result<>()>& furnish) {
  const uid_t uid = ::geteuid();
  const gid_t gid = ::getegid();
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("pipe").value().message;
  const Fd from_child(ends[0]);
  Fd to_parent(ends[1]);

  constexpr long kFlags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | SIGCHLD;
  const auto child = static_cast<pid_t>(::syscall(SYS_clone, kFlags, 0, 0, 0, 0));
  if (child < 0) return fail_errno("clone").value().message;
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGTERM, 0, 0, 0);
    const auto furnished = [&]() -> Result<> {
      // First, since it is the cheapest way to learn that mounts are refused.
      TRY(checked(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "mount"));
      TRY(map_ids(uid, gid));
      TRY(checked(::unshare(CLONE_NEWIPC), "unshare"));
      return furnish();
    }();
    (void)write_all(to_parent.get(), furnished ? "+" : furnished.error().message);
    if (furnished) return std::nullopt;
    ::_exit(1);
  }
  to_parent.reset();
  std::array<char, 1024> answer{};
  const ssize_t length = ::read(from_child.get(), answer.data(), answer.size());
  const std::string reason(answer.data(), std::max<ssize_t>(length, 0));
  if (reason == "+") ::close_range(0, ~0U, 0);
  ::waitpid(child, nullptr, 0);
  if (reason == "+") ::_exit(0);
  return reason.empty() ? "the first process in them was killed" : reason;
}

Result<> enter_network_namespace() {
  TRY(checked(::unshare(CLONE_NEWNET), "a network namespace"));
  const Fd socket = TRY(checked_fd(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"));
  ifreq loopback{.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP | IFF_LOOPBACK;
  return checked(::ioctl(socket.get(), SIOCSIFFLAGS, &loopback), "loopback");
}

}  // namespace beneath
