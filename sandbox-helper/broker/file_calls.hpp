#pragma once

#include <optional>

#include "sandbox-helper/broker/commit.hpp"

namespace beneath::broker {

// Turns a call that changes names or metadata into a Mutation, and commits it. Nothing for any other call.
std::optional<CallResult> serve_file_change(TrappedCall& call, Committer& committer);

// Reads argument 1.
Result<std::string> read_attribute_name(const TrappedCall& call);

}  // namespace beneath::broker
