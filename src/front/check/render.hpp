#pragma once

#include <string>
#include <string_view>

#include "front/check/finding.hpp"

namespace beneath::check {

// One line.
std::string render_json(const Finding& finding, std::string_view root);
// The trace, the three layers and the verdict, for a person.
std::string render_text(const Finding& finding, std::string_view root, std::string_view operation, bool colour);

}  // namespace beneath::check
