#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <string_view>

#include "common/base/links.hpp"

// Where the user's things are.
namespace beneath::policy {

// Empty if it is not set.
std::string_view variable(const char* name);
// Empty if there is none.
std::string user_home();
// $XDG_CONFIG_HOME or its default, and so on. Empty without a home.
std::string config_home();
std::string beneath_config();
std::string beneath_state();
// With a leading "~/" replaced.
std::string expand_home(std::string_view path);

// The directory `name` of Beneath's state, for a user who has no home or cannot reach ours. It stands directly in a
// sticky directory, so checking its owner is enough.
std::string homeless_state(uid_t user, std::string_view name);
// A readable name that no other root has, also on a filesystem that ignores case.
std::string state_name(std::string_view root);

// Whether the path, which has no links, is the user's home, one of its ancestors, or holds all programs' settings.
bool is_too_wide(std::string_view home, std::string_view path);
// Whether the path is, holds or lies in a place where keys, passwords or a way to run unconfined code are kept.
bool touches_credentials(std::string_view home, std::string_view path);

// The roots in which Beneath has run, known by their state directories. The home and what is above it never count:
// a sandbox there had no need of links.
class UsedRoots {
 public:
  // `home` has no links.
  explicit UsedRoots(std::string home) : home_(std::move(home)) {}

  // Whether the link lies in one of them.
  bool hold(const Link& link) const { return hold_without(link, {}); }
  // The first link that lies in one of them while the route ends outside it, or null.
  const std::string* link_out(const Route& route) const;

 private:
  bool hold_without(const Link& link, std::string_view end) const;

  std::string home_;
  mutable std::map<std::string, bool, std::less<>> known_;
};

}  // namespace beneath::policy
