#include "sandbox-helper/broker/signal_calls.hpp"

#include <sys/prctl.h>
#include <sys/ptrace.h>

#include <csignal>

namespace beneath::broker {

CallResult serve_sigaction(TrappedCall& call) {
  struct KernelAction {
    sighandler_t handler;
    unsigned long flags;
  };
  if (call.tracer().follows(call.tid())) return proceed();
  const auto action = call.read<KernelAction>(call.wide(1));
  if (action && action->handler != SIG_DFL && action->handler != SIG_IGN && (action->flags & SA_RESTART) == 0) {
    if (const auto process = call.process()) call.tracer().follow(*process);
  }
  return proceed();
}

CallResult serve_ptrace(TrappedCall& call) {
  Tracer& tracer = call.tracer();
  if (call.arg(0) == PTRACE_TRACEME) {
    if (!tracer.follows(call.tid())) return proceed();
    tracer.release(call.tid(), false);
    return error(kRestartAlways);
  }
  call.make_way();
  return tracer.release(call.arg(1), true) ? proceed() : error(EPERM);
}

CallResult serve_dumpable(TrappedCall& call) {
  Tracer& tracer = call.tracer();
  if (call.arg(0) == PR_GET_DUMPABLE) return tracer.is_undumpable(call.tid()) ? Reply{} : proceed();
  if (call.wide(1) == 1) tracer.make_dumpable(TRY(call.process()));
  if (call.wide(1) != 0) return proceed();
  if (!tracer.follow(TRY(call.process()), true)) return error(EPERM);
  return Reply{};
}

}  // namespace beneath::broker
