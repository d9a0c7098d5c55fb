#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "beneath/policy.hpp"
#include "common/base/error.hpp"

namespace beneath::policy {

// One key of a policy: the flag `--NAME`, and the key "NAME" of a config file or a profile.
struct Key {
  using Texts = std::vector<std::string> Policy::*;
  using Ports = std::vector<std::uint16_t> Policy::*;
  using Switch = bool Policy::*;
  using Duration = std::optional<std::chrono::milliseconds> Policy::*;
  using Text = std::string Policy::*;

  std::string_view name;
  std::string_view value;  // What the help calls its value. Empty if it takes none.
  std::variant<Texts, Ports, Switch, Duration, Text> field;
  std::string_view help;
  Result<> (*check)(const std::string&) = nullptr;
  bool changes_confinement = true;

  bool takes_path() const { return value == "PATH" || value == "FILE"; }
  bool repeats() const { return std::holds_alternative<Texts>(field) || std::holds_alternative<Ports>(field); }
};

std::span<const Key> keys();
const Key* find_key(std::string_view name);

// Checks `value` and adds it. A relative path is taken from `base`, or from the current directory if that is empty.
// The error's message does not name the key.
Result<> set_value(Policy& policy, const Key& key, const std::string& value, std::string_view base);
// As set_value takes them.
std::vector<std::string> values_of(const Policy& policy, const Key& key);

// In bytes, or with K, M, G or T for powers of 1024.
Result<std::int64_t> parse_size(std::string_view text);
Result<std::string> absolute_path(const std::string& path, std::string_view base);
// "; did you mean PREFIXname?" for the one of `known` that `word` most resembles, or else a list of them all.
std::string likely_intent(std::string_view word, std::span<const std::string_view> known, std::string_view prefix = {});

}  // namespace beneath::policy
