#pragma once

#include <linux/filter.h>
#include <sys/types.h>

#include <vector>

#include "common/kernel/landlock.hpp"
#include "common/plan/protocol.hpp"
#include "sandbox-helper/broker/context.hpp"

namespace beneath {

// A confined helper, ready to start commands.
struct Sandbox {
  broker::Context context;
  landlock::Ruleset inner;
  Fd program;                // sandbox-helper itself.
  pid_t launcher_group = 0;  // If set, we have left that process group, and the command is to join it.
};

// Lifts this process's soft limits on descriptors and file size, since the set-up holds many grants open and a command
// may raise its own. Commands still get the limits as they were.
void raise_own_limits();

struct Started {
  pid_t pid = 0;
  Fd listener;
  std::vector<sock_filter> filter;
  int exec_error = 0;  // If set, the child has ended already.
};

// Starts the command in the inner domain and under the seccomp filter. With no `streams` it inherits ours, and our
// terminal; with them it gets a session of its own.
Result<Started> start_command(const Sandbox& sandbox, const Start& start, const std::vector<Fd>& streams);

}  // namespace beneath
