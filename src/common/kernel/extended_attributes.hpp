#pragma once

#include "common/base/error.hpp"

namespace beneath {

// Leaves `to` with just the extended attributes of `from`. ACLs are among them, and a new file may have inherited one
// from its directory. Returns whether it changed any: one that is right already costs no call.
Result<bool> copy_extended_attributes(int from, int to);

}  // namespace beneath
