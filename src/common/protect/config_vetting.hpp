#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace beneath {

// Why a repository's config may not go from `before` to `after`, or nothing if it may. Inert entries may come and go;
// all others must stay as they are, in order. `may_be_worktree` judges a new value of core.worktree. The config of a
// `checkout` can make neither it bare nor a remote a mirror, whatever this one file says of core.bare.
std::optional<std::string> vet_config_change(std::string_view before, std::string_view after,
                                             const std::function<bool(std::string_view)>& may_be_worktree,
                                             bool checkout = false);

}  // namespace beneath
