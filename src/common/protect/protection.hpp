#pragma once

#include <string>
#include <vector>

#include "common/base/wire.hpp"

namespace beneath {

// What the rules on protected names need to know of a workspace. Paths are absolute, with no links in them.
struct Protection {
  std::string root;
  std::string git_dir;                 // The root's own; empty if it has none, or one that does not point back at it.
  std::string common_dir;              // The same as git_dir, but for a linked worktree.
  std::vector<std::string> protect;    // Globs from the root.
  std::vector<std::string> unprotect;  // Globs from the root.
  // Further files and trees, absolute or from the root: Beneath's config and state, a --policy file, and what the
  // user's own git config names (core.hooksPath, includes).
  std::vector<std::string> pinned;
  std::string user_home;        // For "~/" in the repository's config.
  bool relative_hooks = false;  // The user's own git config gives core.hooksPath as a relative path.
  WIRE_FIELDS(root, git_dir, common_dir, protect, unprotect, pinned, user_home, relative_hooks)
};

}  // namespace beneath
