#include "launcher/launch/helper_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/kernel/processors.hpp"
#include "launcher/launch/child.hpp"

namespace beneath {
namespace {

// Before the helper has its orders, so that no command inherits the narrower set.
void move_off_this_processor(pid_t child) {
  const Processors processors;
  if (::sched_setaffinity(child, sizeof(cpu_set_t), &processors.others) != 0) return;
  ::sched_setaffinity(child, sizeof(cpu_set_t), &processors.allowed);
}

}  // namespace

Result<HelperProcess> HelperProcess::spawn(const std::string& program, const std::array<int, 3>& streams) {
  // No environment: the launcher's secrets never enter the sandbox's side.
  Child child = TRY(start_child(program, streams, {}));
  HelperProcess helper;
  helper.program_ = program;
  helper.pid_ = child.pid;
  helper.pidfd_ = std::move(child.pidfd);
  helper.control_ = std::move(child.control);
  return helper;
}

Result<HelperProcess> HelperProcess::fork(const std::string& program, Entry entry, HelperOrigin origin) {
  auto [ours, theirs] = TRY(Channel::make_pair());
  origin.uid = ::geteuid();
  origin.gid = ::getegid();
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, &before);
  int pidfd = -1;
  const long flags = SIGCHLD | CLONE_PIDFD | (origin.in_namespaces ? kFirstNamespaces : 0);
  const auto child = static_cast<pid_t>(::syscall(SYS_clone, flags, 0, &pidfd, 0, 0));
  if (child == 0) {
    if (::dup2(theirs.fd(), kControlFd) == kControlFd) entry(origin);
    ::_exit(125);
  }
  const int cause = errno;
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  if (child < 0 && origin.in_namespaces)
    return fork(program, entry, {.no_namespaces = fail_errno("clone", cause).value().message});
  if (child < 0) return fail_errno("cannot fork the helper", cause);
  move_off_this_processor(child);
  HelperProcess helper;
  helper.program_ = program;
  helper.pid_ = child;
  helper.pidfd_.reset(pidfd);
  helper.control_ = std::move(ours);
  return helper;
}

void HelperProcess::leave_to_exit() {
  // The host's own init reaps an orphan; a container's may not.
  constexpr ino_t kFirstPidNamespace = 0xeffffffc;
  struct stat own{};
  if (::stat("/proc/self/ns/pid", &own) == 0 && own.st_ino == kFirstPidNamespace) pidfd_.reset();
}

HelperProcess::~HelperProcess() {
  if (!pidfd_) return;
  ::shutdown(control_.fd(), SHUT_RDWR);
  siginfo_t ended{};
  TEMP_FAILURE_RETRY(::waitid(P_PIDFD, pidfd_.get(), &ended, WEXITED));
}

bool HelperProcess::alive() const {
  std::array<pollfd, 2> ends{{{pidfd_.get(), POLLIN, 0}, {control_.fd(), POLLRDHUP, 0}}};
  return ::poll(ends.data(), ends.size(), 0) <= 0;
}

Result<> HelperProcess::send_setup(HelperMode mode, const Spec& spec) const {
  auto sent = control_.send_bytes(wire::encode(mode) + wire::encode(spec));
  // If the helper has ended already, await_ready says why.
  return sent || sent.error().code == Code::too_large ? sent : Result<>();
}

Result<> HelperProcess::await_ready(const Spec& spec) {
  std::vector<Fd> descriptors;
  auto ready = control_.receive<Ready>(&descriptors);
  if (!ready) return fail(Code::sandbox_unavailable, cat("sandbox-helper failed to start: ", ready.error().message));
  ready_ = std::move(*ready);
  if (ready_.start_again) return fail(Code::sandbox_unavailable, "the helper cannot use its namespaces");
  TRY(ready_.error.raise());
  if (has_network_grants(spec) && !ready_.host.nested) {
    network_ = TRY(Network::start(spec, ready_, std::move(descriptors), program_));
  }
  return {};
}

void give_pipes(const Spec& spec, const std::array<int, 3>& streams) {
  for (const int fd : streams) {
    struct stat status{};
    const bool is_pipe = spec.become && ::fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode);
    // Not a named one, which is somebody's file.
    if (is_pipe && read_link(AT_FDCWD, path_of_fd(fd)).value_or("").starts_with("pipe:")) {
      std::ignore = ::fchown(fd, spec.uid, spec.gid);
    }
  }
}

Result<Outcome> outcome_of(Result<JobReport> report, Network* network, std::uint64_t first_denial) {
  if (!report) return fail(Code::helper_failed, cat("sandbox-helper died: ", report.error().message));
  TRY(report->error.raise());
  if (network != nullptr) {
    for (Denial& denial : network->denials_since(first_denial)) report->outcome.denials.push_back(std::move(denial));
  }
  return std::move(report->outcome);
}

}  // namespace beneath
