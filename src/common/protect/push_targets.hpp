#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/git/config.hpp"

namespace beneath {

// Each way in which a push or a pull finds a URL, as a phrase such as "the remote origin", and the URLs that it finds.
// One that finds none is left out.
using PushTargets = std::map<std::string, std::string>;

PushTargets push_targets_of(const std::vector<git::ConfigEntry>& entries);

}  // namespace beneath
