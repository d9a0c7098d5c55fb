#include "sandbox-helper/host.hpp"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>

#include "base/channel.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/shared_child.hpp"
#include "base/text.hpp"
#include "sandbox-helper/landlock.hpp"
#include "sandbox-helper/seccomp.hpp"
#include "sandbox-helper/syscalls.hpp"

namespace beneath {
namespace {

// A filter cannot be taken off again, so a disposable child tries it.
int listener_error() {
  int error = EIO;
  const auto child = start_shared_child([&] {
    const sock_filter allow_all = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    const auto listener = load_filter({&allow_all, 1}, true);
    error = listener ? 0 : listener.error().error_number;
    return 0;
  });
  if (child) ::waitpid(*child, nullptr, 0);
  return error;
}

std::string why_no_broker(bool filtered) {
  // Only a filter that is there already can stand in a listener's way.
  const int error = filtered ? listener_error() : 0;
  if (error == EBUSY) return "another seccomp listener exists already, as under WSL2's mirrored networking";
  if (error != 0) return cat("no seccomp listener: ", std::strerror(error));
  const auto yama = read_file(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 16);
  if (yama && parse_number<int>(trim(*yama)) >= 2) return "Yama's ptrace_scope is above 1";
  char byte = 0;
  const iovec place{&byte, 1};
  if (::process_vm_readv(::getpid(), &place, 1, &place, 1, 0) != 1) return "process_vm_readv is refused";
  return "";
}

bool has_pidfd_getfd() {
  const Fd self(static_cast<int>(::syscall(SYS_pidfd_open, ::getpid(), 0)));
  return self && Fd(static_cast<int>(::syscall(SYS_pidfd_getfd, self.get(), self.get(), 0)));
}

}  // namespace

void probe_host(Host& host) {
  host.landlock_abi = landlock::abi();
  host.landlock_scopes = landlock::has_scopes();
  const int mode = ::prctl(PR_GET_SECCOMP, 0, 0, 0, 0);
  if (mode < 0) host.no_seccomp = "this kernel has no seccomp";
  host.no_broker = why_no_broker(mode != 0);
  host.pidfd_getfd = has_pidfd_getfd();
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
