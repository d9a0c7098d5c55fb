#pragma once

#include "beneath/bundle.hpp"
#include "common/base/error.hpp"

namespace beneath::console {

// Runs the console on the standard streams: with an editor if they are a terminal, else line after line. Returns the
// exit code.
Result<int> serve(RuntimeBundle& bundle);

}  // namespace beneath::console
