#pragma once

#include "common/git/config.hpp"

namespace beneath {

// Whether the entry is on the allowlist of those that cannot make git run, load, read or write anything. Some are
// inert only beside the rest of the config, which vet_config_change() sees to.
bool is_inert(const git::ConfigEntry& entry);

}  // namespace beneath
