#pragma once

#include <optional>
#include <string>
#include <string_view>

// Arithmetic on path text. None of it looks at the disk, so it is right only for paths with no links in them.
namespace beneath {

std::string join_path(std::string_view directory, std::string_view name);
// "/" for "/a", and "." for "a".
std::string_view parent_of(std::string_view path);
std::string_view last_component(std::string_view path);
// `path` from `top`, by whole components: "." for `top` itself, nothing if it lies elsewhere.
std::optional<std::string_view> relative_to(std::string_view top, std::string_view path);
inline bool is_within(std::string_view top, std::string_view path) { return relative_to(top, path).has_value(); }
// An absolute path without ".", ".." or repeated slashes.
std::string normalize(std::string_view absolute);

}  // namespace beneath
