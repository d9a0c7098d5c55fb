#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "launcher/policy/carry/filter.hpp"

// What the user is told of settings that do not carry over. The sandbox can read it too, so it never has a value.
namespace beneath::carry {

// These are said once, and nothing is said of an empty list.
void note_left_out(Spec& spec, std::string_view where, const std::vector<std::string>& items);
void note_wanted(Spec& spec, std::string_view where, const std::vector<std::string>& flags);
// For the lines "@PATH" of an agent's instructions.
void note_closed_imports(policy::View& view, std::string_view where, std::string_view text, const CopyOf& copy_of);
// This is said at every run, since all that the file forbids is gone with it.
void note_unusable(Spec& spec, std::string_view where, std::string_view cause);

}  // namespace beneath::carry
