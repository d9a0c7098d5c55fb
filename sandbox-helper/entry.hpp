#pragma once

#include "common/plan/protocol.hpp"

namespace beneath {

// The whole life of a helper, whose channel is kControlFd and whose signals are all blocked. A Runtime execs
// sandbox-helper to get here. `beneath run` forks and calls it, which saves it an exec.
[[noreturn]] void run_helper(const HelperOrigin& origin);

}  // namespace beneath
