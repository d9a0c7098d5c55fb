#include "protect/other_checkouts.hpp"

#include <algorithm>
#include <climits>

#include "base/file.hpp"
#include "base/links.hpp"
#include "base/path.hpp"
#include "protect/git_layout.hpp"
#include "protect/unnamed_repository.hpp"

namespace beneath {

bool OtherCheckouts::may_share_config(std::string_view pointer) const {
  // A submodule has a config of its own. In a vetted pointer, no link or ".." follows the first ".git".
  const std::size_t git = pointer.find("/.git/");
  const bool submodule = git != std::string_view::npos && !pointer.starts_with("gitdir: .git/") &&
                         pointer.substr(git).starts_with("/.git/modules/");
  return !submodule || protection_.common_dir.find("/modules/") != std::string::npos;
}

bool OtherCheckouts::goes_by(const RelativePin& pin, std::string_view directory) const {
  if (directory == protection_.root) return false;
  // The hooks that a push sets off run in the git directory.
  if (const auto inside = relative_to(protection_.common_dir, directory)) {
    if (place_within(GitPlace::git_dir, inside->substr(0, inside->find('/'))) != GitPlace::data) return true;
  }
  const auto pointer = read_file(AT_FDCWD, join_path(directory, ".git"), PATH_MAX);
  const Code code = pointer ? Code::ok : pointer.error().code;
  const bool absent = code == Code::not_found || code == Code::not_a_directory;
  if (pin.in_every_repository) return !absent || holds_repository(directory) || has_commondir(directory);
  return pointer ? may_share_config(*pointer) : !absent && code != Code::not_a_regular_file;
}

// The part of the path that follows the checkout.
std::optional<std::string_view> OtherCheckouts::find(std::string_view path, bool or_on_the_way) const {
  for (const RelativePin& pin : pins_) {
    for (auto slash = path.find('/', 1); slash != std::string_view::npos; slash = path.find('/', slash + 1)) {
      const std::string_view rest = path.substr(slash + 1);
      const bool matches =
          same_name(pin.path, rest) || is_below(pin.path, rest) || (or_on_the_way && is_below(rest, pin.path));
      if (matches && goes_by(pin, path.substr(0, slash))) return rest;
    }
  }
  return std::nullopt;
}

std::optional<std::string> OtherCheckouts::original_of(std::string_view path) const {
  const auto rest = find(path, false);
  return rest ? std::optional(join_path(protection_.root, *rest)) : std::nullopt;
}

bool OtherCheckouts::is_on_the_way(std::string_view path) const { return find(path, true).has_value(); }

bool OtherCheckouts::has_unjudged(std::string_view directory, bool sharing_config) const {
  return directory != protection_.root && std::ranges::any_of(pins_, [&](const RelativePin& pin) {
           if (!sharing_config && !pin.in_every_repository) return false;
           const Route route = trace_links(join_path(directory, pin.path));
           return route.exists || !route.links.empty() || !route.unreadable.empty();
         });
}

}  // namespace beneath
