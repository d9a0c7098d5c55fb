#pragma once

#include "sandbox-helper/broker/context.hpp"
#include "sandbox-helper/broker/trapped_call.hpp"

namespace beneath::broker {

// Calls that name another process. The name is in a register, so a call may go on once it has been judged.
class ProcessCalls {
 public:
  explicit ProcessCalls(DenialLog& log) : log_(log) {}

  // Goes on if `target` is the caller or another process or thread of this run.
  CallResult aimed_at(const TrappedCall& call, const char* operation, pid_t target);
  // For setpriority and ioprio_set, which can also name a group or a user.
  CallResult prioritize(const TrappedCall& call, int single_process);
  CallResult kill(TrappedCall& call);
  CallResult signal_by_pidfd(TrappedCall& call);
  CallResult set_owner(const TrappedCall& call);

 private:
  DenialLog& log_;
};

}  // namespace beneath::broker
