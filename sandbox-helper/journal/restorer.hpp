#pragma once

#include "sandbox-helper/broker/commit.hpp"

namespace beneath::journal {

// Carries out the orders of an undo through the commit point, for the one call that the undo's job makes. What cannot
// be done is noted as a denial, and the rest goes on.
broker::CallResult restore(broker::TrappedCall& call, broker::Committer& committer, broker::Bounds& bounds);

}  // namespace beneath::journal
