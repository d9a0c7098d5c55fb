#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protect/pins.hpp"
#include "protect/protection.hpp"

namespace beneath {

// A config may name a program by a relative path, and git then looks for it in whichever checkout it is working on: a
// linked worktree, say, that `git status` at the root looks into. There such a file may only be a copy of the root's.
class OtherCheckouts {
 public:
  OtherCheckouts(const Protection& protection, const std::vector<RelativePin>& pins)
      : protection_(protection), pins_(pins) {}

  // If `path` is such a file or lies in such a directory, its counterpart in the root.
  std::optional<std::string> original_of(std::string_view path) const;
  // Whether `path` is, or is on the way to, such a name.
  bool is_on_the_way(std::string_view path) const;
  // Whether `directory` has something under such a name already, which must then not become a checkout.
  bool has_unjudged(std::string_view directory, bool sharing_config) const;
  // Whether a .git file with this text may lead to the root's config, now or after any move.
  bool may_share_config(std::string_view pointer) const;

 private:
  std::optional<std::string_view> find(std::string_view path, bool or_on_the_way) const;
  bool goes_by(const RelativePin& pin, std::string_view directory) const;

  const Protection& protection_;
  const std::vector<RelativePin>& pins_;
};

}  // namespace beneath
