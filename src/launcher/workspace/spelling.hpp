#pragma once

#include <optional>
#include <string>
#include <string_view>

// The ways in which a name that is typed can differ from the one on disk.
namespace beneath {

// An existing path that differs from the missing, link-free `relative` only in its Unicode normalization.
std::optional<std::string> stored_spelling(int root, std::string_view relative);
// The same for a path of the user's own, which may have links. It is returned unchanged if it exists, or no other does.
std::string stored_spelling(const std::string& absolute);

// The other name that printable() shows as `shown`, if there is one.
std::optional<std::string> name_shown_as(std::string_view shown);

}  // namespace beneath
