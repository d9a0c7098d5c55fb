#pragma once

#include "launcher/launch/helper.hpp"

namespace beneath {

// Runs the command as if it were this process: signals are passed on, and we stop when it stops. For a launcher with
// no other thread, which has given the helper its own standard streams and exits afterwards.
Result<Outcome> run_in_foreground(HelperProcess& helper, const Spec& spec, const Command& command);

// If Ctrl-C ended that command, ends this process by the same signal: only then does a shell leave its loop or script.
void follow_interrupt();

}  // namespace beneath
