#pragma once

#include <sys/types.h>

#include "common/base/error.hpp"

namespace beneath {

// Leaves uid 0 for good.
Result<> become_user(uid_t uid, gid_t gid);
// The slow part of drop_capabilities, which takes away none that is held, and so may be done ahead.
void empty_bounding_set();
// Empties every set. With no_new_privs, no exec brings one back, even as uid 0.
Result<> drop_capabilities();

}  // namespace beneath
