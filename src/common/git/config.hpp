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
// The same for a file.
Result<std::vector<ConfigEntry>> read_config(const std::string& file);

// The parts of "section.subsection.name". They point into the key.
struct ConfigKey {
  explicit ConfigKey(std::string_view key);

  std::string_view section;
  std::optional<std::string_view> subsection;
  std::string_view name;
};

// Nothing for a value that is not one of the usual spellings.
std::optional<bool> parse_boolean(const std::optional<std::string>& value);
// A value that git takes for a path, with "~" expanded and without ":(optional)". It may be relative.
std::string parse_path(std::string_view value, std::string_view home);

constexpr int kMaxIncludeDepth = 10;

struct Include {
  std::string file;
  std::string condition;  // Empty if there is none.
};
// What the entry includes, if anything. `file` holds the entry.
std::optional<Include> parse_include(const ConfigEntry& entry, std::string_view file, std::string_view home);

}  // namespace beneath::git
