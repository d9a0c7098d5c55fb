#pragma once

#include "sandbox-helper/broker/call.hpp"
#include "sandbox-helper/broker/context.hpp"

namespace beneath::broker {

// Calls that name another process. The name is in a register, so a call may go on once it has been judged.
class ProcessCalls {
 public:
  explicit ProcessCalls(DenialLog& log) : log_(log) {}

  // Goes on if `target` is the caller or another process or thread of this run.
  Answer aimed_at(const Call& call, const char* operation, pid_t target);
  // For setpriority and ioprio_set, which can also name a group or a user.
  Answer prioritize(const Call& call, int single_process);
  Answer kill(Call& call);
  Answer signal_by_pidfd(Call& call);
  Answer set_owner(const Call& call);

 private:
  DenialLog& log_;
};

}  // namespace beneath::broker
