#pragma once

#include "plan/protocol.hpp"

namespace beneath {

// The whole life of a helper, whose channel is kControlFd and whose signals are all blocked. A Runtime execs
// sandbox-helper to get here. `beneath run` forks and calls it, since an exec would add a quarter to its start-up.
[[noreturn]] void run_helper(const Birth& birth);

}  // namespace beneath
