#include "sandbox-helper/setup/namespaces.hpp"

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

#include "common/base/file.hpp"
#include "common/kernel/processors.hpp"
#include "common/plan/protocol.hpp"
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

Result<> FreshNamespaces::begin(uid_t uid, gid_t gid) {
  // First, since it is the cheapest way to learn that mounts are refused.
  TRY(checked(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "mount"));
  TRY(map_ids(uid, gid));
  own_proc_ = TRY(open_at(AT_FDCWD, "/proc", O_PATH));
  // Growing the descriptor table takes milliseconds once two threads share it.
  constexpr int kRoomForGrants = 255;
  Fd(::fcntl(own_proc_.get(), F_DUPFD_CLOEXEC, kRoomForGrants)).reset();
  const auto run = [](void* self) -> void* {
    auto& fresh = *static_cast<FreshNamespaces*>(self);
    fresh.made_ = fresh.make_slow_ones();
    return nullptr;
  };
  pthread_t thread{};
  if (const int error = ::pthread_create(&thread, nullptr, run, this)) return fail_errno("pthread_create", error);
  thread_ = thread;
  return {};
}

void FreshNamespaces::order_slow_ones(bool with_network) {
  const Processors processors;
  if (thread_) ::pthread_setaffinity_np(*thread_, sizeof(cpu_set_t), &processors.others);
  order(CLONE_NEWIPC | (with_network ? CLONE_NEWNET : 0));
}

void FreshNamespaces::order(int kinds) {
  int none = kNoOrder;
  if (kinds_.compare_exchange_strong(none, kinds)) kinds_.notify_one();
}

Result<> FreshNamespaces::make_slow_ones() {
  // Until then the launcher has the other processor.
  kinds_.wait(kNoOrder);
  if (::unshare(kinds_) != 0) return fail_errno("IPC and network namespaces");
  ipc_ = TRY(open_at(own_proc_.get(), "thread-self/ns/ipc", O_RDONLY));
  if ((kinds_ & CLONE_NEWNET) == 0) return {};
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq loopback{.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP | IFF_LOOPBACK;
  if (!socket || ::ioctl(socket.get(), SIOCSIFFLAGS, &loopback) != 0) return fail_errno("loopback");
  network_ = TRY(open_at(own_proc_.get(), "thread-self/ns/net", O_RDONLY));
  return {};
}

void FreshNamespaces::join() {
  order(0);
  if (thread_) ::pthread_join(*std::exchange(thread_, std::nullopt), nullptr);
}

Result<> FreshNamespaces::finish() {
  join();
  TRY(made_);
  TRY(checked(::setns(ipc_.get(), CLONE_NEWIPC), "setns"));
  if ((kinds_ & CLONE_NEWNET) != 0) TRY(checked(::setns(network_.get(), CLONE_NEWNET), "setns"));
  for (Fd* fd : {&own_proc_, &ipc_, &network_}) fd->reset();
  return {};
}

std::optional<std::string> enter_namespaces(const std::function<Result<>(FreshNamespaces&)>& prepare) {
  const uid_t uid = ::geteuid();
  const gid_t gid = ::getegid();
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("pipe").value().message;
  const Fd from_child(ends[0]);
  Fd to_parent(ends[1]);

  const auto child = static_cast<pid_t>(::syscall(SYS_clone, kFirstNamespaces | SIGCHLD, 0, 0, 0, 0));
  if (child < 0) return fail_errno("clone").value().message;
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGTERM, 0, 0, 0);
    FreshNamespaces fresh;
    const auto prepared = fresh.begin(uid, gid).and_then([&] { return prepare(fresh); });
    (void)write_all(to_parent.get(), prepared ? "+" : prepared.error().message);
    if (prepared) return std::nullopt;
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

}  // namespace beneath
