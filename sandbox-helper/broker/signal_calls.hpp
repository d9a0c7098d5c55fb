#pragma once

#include "sandbox-helper/broker/trapped_call.hpp"

// The calls that decide whether the tracer follows a process.
namespace beneath::broker {

CallResult serve_sigaction(TrappedCall& call);
// A thread has one tracer, so a debugger's target is let go first.
CallResult serve_ptrace(TrappedCall& call);
// We could not read the calls of a process that is really undumpable, so the tracer gives it the effects instead.
CallResult serve_dumpable(TrappedCall& call);

}  // namespace beneath::broker
