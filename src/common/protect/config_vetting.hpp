#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace beneath {

enum class ConfigRole : std::uint8_t {
  any,
  checkout,  // It can make neither its repository bare nor a remote a mirror, whatever it says of core.bare.
  addition,  // The same, and it is read beside another config, so it may not change where a push goes either.
};

// Why a repository's config may not go from `before` to `after`, or nothing if it may. Inert entries may come and go;
// all others must stay as they are, in order. `may_be_worktree` judges a new value of core.worktree.
std::optional<std::string> vet_config_change(std::string_view before, std::string_view after,
                                             const std::function<bool(std::string_view)>& may_be_worktree,
                                             ConfigRole role = ConfigRole::any);

}  // namespace beneath
