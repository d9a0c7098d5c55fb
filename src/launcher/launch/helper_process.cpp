#include "launcher/launch/helper_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <mutex>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/kernel/processors.hpp"
#include "common/kernel/shared_child.hpp"

namespace beneath {
namespace {

struct SocketMaker {
  Channel channel;
  std::mutex mutex;

  Result<Fd> make(int family) {
    const std::lock_guard lock(mutex);
    std::vector<Fd> made;
    TRY(channel.send(std::int32_t{family}));
    TRY(channel.receive_bytes(&made));
    if (made.size() != 1) return fail(Code::helper_failed, "the sandbox could not make a socket");
    return std::move(made[0]);
  }
};

// Before the helper has its orders, so that no command inherits the narrower set.
void move_off_this_processor(pid_t child) {
  const Processors processors;
  if (::sched_setaffinity(child, sizeof(cpu_set_t), &processors.others) != 0) return;
  ::sched_setaffinity(child, sizeof(cpu_set_t), &processors.allowed);
}

Result<NetworkEnds> sort_ends(const Spec& spec, const Ready& ready, std::vector<Fd> descriptors) {
  const bool inside = ready.plan.network_namespace;
  const std::size_t forwards = inside ? spec.allow_port.size() : 0;
  const bool proxies = !spec.allow_host.empty();
  const bool publishes = inside && !spec.publish.empty();
  if (descriptors.size() != forwards + (proxies ? 1 : 0) + (publishes ? 1 : 0)) {
    return fail(Code::helper_failed, "sandbox-helper sent the wrong sockets");
  }
  auto next = std::make_move_iterator(descriptors.begin());
  NetworkEnds ends{proxies ? *next++ : Fd(), ready.proxy_token, spec.allow_host};
  for (std::size_t index = 0; index < forwards; ++index) ends.allow_port.push_back({*next++, spec.allow_port[index]});
  if (publishes) {
    auto maker = std::make_shared<SocketMaker>();
    maker->channel = Channel(*next);
    ends.publish = spec.publish;
    ends.socket_inside = [maker](int family) { return maker->make(family); };
  }
  return ends;
}

}  // namespace

Result<HelperProcess> HelperProcess::spawn(const std::string& program, const std::array<int, 3>& streams) {
  auto [ours, theirs] = TRY(Channel::make_pair());
  std::array<int, 4> sources{streams[0], streams[1], streams[2], theirs.fd()};
  int exec_error = 0;
  int pidfd = -1;
  HelperProcess helper;
  helper.pid_ = TRY(start_shared_child(
      [&] {
        // Moved out of the way first, since one may stand where another is to go. These are the bare calls, or
        // a sanitizer would take our descriptors for the parent's.
        for (int& source : sources)
          source = static_cast<int>(::syscall(SYS_fcntl, source, F_DUPFD_CLOEXEC, kControlFd + 1));
        int target = 0;
        while (target <= kControlFd && sources[target] >= 0 &&
               ::syscall(SYS_dup3, sources[target], target, 0) == target)
          ++target;
        // No environment: the launcher's secrets never enter the sandbox's side.
        const std::array<const char*, 2> words{"sandbox-helper", nullptr};
        if (target > kControlFd) {
          ::execve(program.c_str(), const_cast<char**>(words.data()), const_cast<char**>(&words[1]));
        }
        exec_error = errno;
        return 125;
      },
      0, &pidfd));
  helper.pidfd_.reset(pidfd);
  helper.control_ = std::move(ours);
  if (exec_error != 0)
    return fail(Code::sandbox_unavailable, fail_errno("cannot start " + program, exec_error).value().message);
  return helper;
}

Result<HelperProcess> HelperProcess::fork(Entry entry, HelperOrigin origin) {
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
    return fork(entry, {.no_namespaces = fail_errno("clone", cause).value().message});
  if (child < 0) return fail_errno("cannot fork the helper", cause);
  move_off_this_processor(child);
  HelperProcess helper;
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
  return control_.send_bytes(wire::encode(mode) + wire::encode(spec));
}

Result<> HelperProcess::await_ready(const Spec& spec) {
  std::vector<Fd> descriptors;
  auto ready = control_.receive<Ready>(&descriptors);
  if (!ready) return fail(Code::sandbox_unavailable, cat("sandbox-helper failed to start: ", ready.error().message));
  ready_ = std::move(*ready);
  if (ready_.start_again) return fail(Code::sandbox_unavailable, "the helper cannot use its namespaces");
  TRY(ready_.error.raise());
  if (has_network_grants(spec) && !ready_.host.nested) {
    NetworkEnds ends = TRY(sort_ends(spec, ready_, std::move(descriptors)));
    network_ = TRY(Network::start(std::move(ends)));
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

Result<Outcome> outcome_of(Result<JobReport> report, const Network* network, std::uint64_t first_denial) {
  if (!report) return fail(Code::helper_failed, cat("sandbox-helper died: ", report.error().message));
  TRY(report->error.raise());
  if (network != nullptr) {
    for (Denial& denial : network->denials_since(first_denial)) report->outcome.denials.push_back(std::move(denial));
  }
  return std::move(report->outcome);
}

}  // namespace beneath
