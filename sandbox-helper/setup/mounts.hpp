#pragma once

#include <vector>

#include "common/base/error.hpp"
#include "common/protect/table.hpp"
#include "sandbox-helper/setup/places.hpp"

namespace beneath {

// Replaces this process's view of the filesystem with one that has only `places`, each where it is outside and
// read-only unless it is writable, and a private /proc, /tmp, /dev/shm and /dev/pts. What exists of `fixed` is bound
// over itself, so that it cannot be renamed, and read-only if it is a whole tree. On return the writable places are
// opened through the view, and include the private ones.
// The spec's stand-ins and links are put in, and its variables are set for those links.
Result<> enter_mount_view(Spec& spec, Places& places, const std::vector<Pin>& fixed);

}  // namespace beneath
