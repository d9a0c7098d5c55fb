#pragma once

#include <functional>
#include <optional>

#include "sandbox-helper/broker/bounds.hpp"
#include "sandbox-helper/broker/mutation.hpp"

namespace beneath::broker {

// Makes a change that has been judged, where that concerns an entry of a directory that is shared with the host. An
// entry of /tmp is made from a spare, and becomes one again: see SharedDirs. `plainly` makes the change as anywhere
// else. Nothing if no such entry is concerned.
std::optional<CallResult> apply_in_shared(TrappedCall& call, const Bounds& bounds, const Mutation& mutation,
                                          const Site& site, const std::function<CallResult()>& plainly);

}  // namespace beneath::broker
