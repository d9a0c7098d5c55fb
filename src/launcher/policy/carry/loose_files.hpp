#pragma once

#include <optional>
#include <string>
#include <string_view>

// The files in a folder such as a skill's, for which no table lists the keys.
namespace beneath::carry {

bool is_named_like_a_credential(std::string_view name);
// What is left of a data file by the rules for settings. Nothing if it loses nothing, or is no data file by its name.
std::optional<std::string> scrub_data_file(std::string_view name, std::string_view text);

}  // namespace beneath::carry
