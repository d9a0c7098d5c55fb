#pragma once

#include "common/base/channel.hpp"
#include "sandbox-helper/supervisor/command.hpp"

namespace beneath {

// Runs one job: takes its Start from the channel, starts the command, brokers its calls, and ends its whole tree when
// the command exits, its time is up, the channel closes or SIGTERM comes. All signals must be blocked.
JobReport supervise(Sandbox& sandbox, const Channel& channel);

// The loop of a resident helper: forks a supervisor for each channel that arrives, until `control` closes.
void serve_jobs(Sandbox& sandbox, const Channel& control);

}  // namespace beneath
