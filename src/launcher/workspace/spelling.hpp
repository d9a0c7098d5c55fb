#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace beneath {

// An existing path that differs from the missing, link-free `relative` only in its Unicode normalization.
std::optional<std::string> stored_spelling(int root, std::string_view relative);

}  // namespace beneath
