#include "sandbox-helper/setup/host.hpp"

#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <algorithm>

#include "common/base/channel.hpp"
#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/kernel/landlock.hpp"
#include "common/kernel/restrictions.hpp"
#include "common/kernel/shared_child.hpp"
#include "common/kernel/syscalls.hpp"
#include "sandbox-helper/broker/stopped_thread.hpp"
#include "sandbox-helper/filter/seccomp.hpp"

namespace beneath {
namespace {

struct Trial {
  int listener_error = EIO;
  std::string no_namespaces;
};

// Neither a filter nor a namespace can be taken off again, so a disposable child tries both.
Trial try_in_child(bool with_namespaces) {
  Trial trial;
  const auto attempt = [&] {
    // On Ubuntu the clone succeeds, and this is the first step to fail.
    if (with_namespaces && ::mount(nullptr, "/", nullptr, MS_PRIVATE, nullptr) != 0) {
      trial.no_namespaces = fail_errno("mount").value().message;
    }
    // Only a filter that is there already can stand in a listener's way.
    const sock_filter allow_all = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    const auto listener = is_filtered() ? load_filter({&allow_all, 1}, true) : Fd();
    trial.listener_error = listener ? 0 : listener.error().error_number;
    return 0;
  };
  // It is left for the supervisor to reap, which spares us the wait for its exit.
  const auto child = start_shared_child(attempt, with_namespaces ? CLONE_NEWUSER | CLONE_NEWNS : 0);
  if (!child && with_namespaces) return {try_in_child(false).listener_error, child.error().message};
  return trial;
}

std::string why_no_broker(int error) {
  if (error == EBUSY) return "another seccomp listener exists already, as under WSL2's mirrored networking";
  if (error != 0) return cat("no seccomp listener: ", std::strerror(error));
  const auto yama = read_file(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 16);
  if (yama && parse_number<int>(trim(*yama)) >= 2) return "Yama's ptrace_scope is above 1";
  char byte = 0;
  const iovec place{&byte, 1};
  if (::process_vm_readv(::getpid(), &place, 1, &place, 1, 0) != 1) return "process_vm_readv is refused";
  return "";
}

std::string why_no_tracer() {
  if (!broker::kCanChangeCalls) return "this processor's interrupted calls cannot be restarted by a tracer";
  // There is no process 0, so only a filter gives another answer.
  return ::ptrace(PTRACE_SEIZE, 0, 0, 0) != 0 && errno == ESRCH ? "" : "ptrace is refused";
}

bool has_pidfd_getfd() {
  const Fd self(static_cast<int>(::syscall(SYS_pidfd_open, ::getpid(), 0)));
  return self && Fd(static_cast<int>(::syscall(SYS_pidfd_getfd, self.get(), self.get(), 0)));
}

}  // namespace

Host probe_host(bool try_namespaces) {
  Host host{.landlock_abi = landlock::abi(), .landlock_scopes = landlock::has_scopes()};
  if (::prctl(PR_GET_SECCOMP, 0, 0, 0, 0) < 0) host.no_seccomp = "this kernel has no seccomp";
  const Trial trial = try_namespaces && namespaces_are_in_doubt() ? try_in_child(true)
                      : is_filtered()                             ? try_in_child(false)
                                                                  : Trial{0};
  host.no_namespaces = trial.no_namespaces;
  host.no_broker = why_no_broker(trial.listener_error);
  host.no_tracer = why_no_tracer();
  host.pidfd_getfd = has_pidfd_getfd();
  return host;
}

std::optional<Spec> ask_outer_beneath() {
  const int answer = ::prctl(sys::kAskOuterBeneath, 0, 0, 0, 0);
  if (answer <= 0) return std::nullopt;
  const Fd description(answer);
  return wire::decode<Spec>(read_all(description.get(), Channel::kMaxMessage).value_or(""));
}

Result<> adopt_outer(Spec& inner, const Spec& outer) {
  const auto refuse = [](std::string_view what) {
    return fail(Code::sandbox_unavailable,
                cat("inside another Beneath, ", what, " cannot be enforced; give it to the outer one instead"));
  };
  if (inner.root() != outer.root()) return refuse(cat("a root other than ", outer.root()));
  for (const std::string& flag : inner.departures) {
    if (std::ranges::find(outer.departures, flag) == outer.departures.end()) return refuse(flag);
  }
  // The outer list is what is really in force, and its variables must come back after a client has stripped them.
  std::vector<std::string> env = std::move(inner.env);
  inner = outer;
  inner.env.insert(inner.env.begin(), env.begin(), env.end());
  inner.seeds.clear();
  inner.become = false;
  return {};
}

}  // namespace beneath
