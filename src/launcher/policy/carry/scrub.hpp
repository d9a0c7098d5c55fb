#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// An allowlist chooses the settings. This looks inside their values, and inside free text, for what has the place or
// the shape of a credential.
namespace beneath::carry {

enum class Text : std::uint8_t {
  setting,  // A URL, a command or a rule. Whatever could be a credential goes.
  prose,    // Instructions and scripts, which are full of hashes and of words like "token".
};

constexpr std::string_view kRemoved = "REMOVED";

// A URL loses its user and password, and any other credential becomes "REMOVED".
std::string scrub(std::string_view text, Text kind);
// The same for an item of a list, which may be a command's words: the one before can say what this one is.
std::string scrub_argument(std::string_view before, std::string_view item);

// As "apiKey", "_authToken" and "DB_PASSWORD" do.
bool names_a_credential(std::string_view name, Text kind = Text::setting);
// "true", "no", "1" and the like.
bool is_switch(std::string_view value);
// NAME, if the value is "$NAME", "${NAME}", "${env.NAME}" or "{env:NAME}", with or without "Bearer " in front.
std::optional<std::string_view> referenced_variable(std::string_view value);

}  // namespace beneath::carry
