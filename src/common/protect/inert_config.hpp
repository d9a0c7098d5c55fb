#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/git/config.hpp"

namespace beneath {

// The parts of "section.subsection.name". They point into the key.
struct ConfigKey {
  explicit ConfigKey(std::string_view key);

  std::string_view section;
  std::optional<std::string_view> subsection;
  std::string_view name;
};

// Nothing for a value that is not one of the usual spellings.
std::optional<bool> config_boolean(const std::optional<std::string>& value);

// Whether the entry is on the allowlist of those that cannot make git run, load, read or write anything. Some are
// inert only beside the rest of the config, which vet_config_change() sees to.
bool is_inert(const git::ConfigEntry& entry);

}  // namespace beneath
