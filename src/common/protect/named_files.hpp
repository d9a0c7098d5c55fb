#pragma once

#include <string_view>
#include <vector>

#include "common/git/config.hpp"
#include "common/protect/protection.hpp"

namespace beneath {

// Every file that any word of the value may name, unless its key is known to run nothing. Reads no disk.
std::vector<NamedFile> files_named_by(const git::ConfigEntry& entry, std::string_view home);

}  // namespace beneath
