#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"

namespace beneath::git {

struct ConfigEntry {
  std::string key;                   // As `git config --list` spells it: section and name in lower case.
  std::optional<std::string> value;  // Nothing for a bare key, which means true.
  bool operator==(const ConfigEntry&) const = default;
};

constexpr std::size_t kMaxConfigBytes = 4 << 20;

// An unquoted tab or carriage return within a value becomes a space before git 2.45, and is kept since.
enum class InnerBlanks { become_spaces, are_kept };

// Reads the text as git does, without following includes. What git would reject, or might read otherwise, is an error.
Result<std::vector<ConfigEntry>> parse_config(std::string_view text, InnerBlanks blanks = InnerBlanks::become_spaces);

}  // namespace beneath::git
