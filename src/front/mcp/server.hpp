#pragma once

#include "beneath/bundle.hpp"
#include "common/base/error.hpp"

namespace beneath::mcp {

// Serves the tools until the input ends or nobody reads the output. An error means that it could not begin.
Result<> serve(BundleOptions options, int in, int out);

}  // namespace beneath::mcp
