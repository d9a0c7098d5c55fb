#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "common/protect/change.hpp"

// To git, a directory of any name that holds "objects" and "refs" is a repository: it runs the hooks and the config
// there when it is started in it, or pushes to it. A command chooses the order in which it fills a directory, so both
// the late hook and the late "refs" are judged. Source trees use the same names, so only what git would read counts.
namespace beneath {

bool holds_repository(std::string_view directory);
// Whether making `path` would turn its directory into one.
bool completes_repository(std::string_view path);
// Whether git would read `path` as a config.
bool is_unnamed_config(std::string_view path);
// Whether a directory at `path` would hold hooks.
bool is_unnamed_hooks(std::string_view path);
// Whether git would run a file at `path`.
bool is_unnamed_hook(std::string_view path);

using ConfigJudge = std::function<bool(std::string_view path, std::string_view text)>;
// The rules but that on hooks, for a path whose directory is not a git directory by name.
std::optional<std::string_view> unnamed_repository_rule(std::string_view path, Change change,
                                                        const ConfigJudge& is_inert);

}  // namespace beneath
