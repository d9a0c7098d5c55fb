#include "sandbox-helper/filter/seccomp.hpp"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "sandbox-helper/filter/filter_variant.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath {
namespace {
#include "sandbox-helper/filter/filter_programs.inc"
}  // namespace

std::span<const sock_filter> filter_program(unsigned variant) {
  return {kInstructions + kProgramStarts[variant], kInstructions + kProgramStarts[variant + 1]};
}

unsigned filter_variant(const Plan& plan, const Host& host, bool for_worker) {
  // Inside another Beneath a refusal of ours would override what its broker serves.
  if (host.nested) return 0;
  if (!plan.broker) return plan.namespaces && !host.landlock_scopes ? kTrapSignals : 0U;
  return kBroker | (plan.broker_sockets ? kTrapSockets : 0U) | (plan.broker_signals ? kTrapSignals : 0U) |
         (plan.namespaces ? 0U : kNoNamespaces) |
         (for_worker && landlock_sees_every_open(plan, host) ? kLeaveOpenat2 : 0U);
}

Result<Fd> load_filter(std::span<const sock_filter> program, bool with_listener) {
  // Once the broker has a call, only a fatal signal may cut it short: a restarted call would take effect twice.
  const unsigned flags = with_listener ? SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV : 0;
  const sock_fprog filter{static_cast<unsigned short>(program.size()), const_cast<sock_filter*>(program.data())};
  TRY(checked(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs"));
  const long listener = ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
  TRY(checked(listener, "seccomp"));
  if (with_listener && listener == 0) return fail_errno("seccomp gave no listener", EBADF);
  return with_listener ? Fd(static_cast<int>(listener)) : Fd();
}

}  // namespace beneath
