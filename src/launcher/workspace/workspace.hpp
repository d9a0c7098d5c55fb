#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/error.hpp"

namespace beneath {

// Paths are absolute, with no links in them, except for `workdir`.
struct Workspace {
  std::string root;
  std::string workdir;     // From the root; "." for the root itself.
  std::string git_dir;     // Empty if the root has none, or one that does not point back at it.
  std::string common_dir;  // The same as git_dir, but for a linked worktree.

  // A sandbox can sway an inference, with a `.git` or a link. The rest is set only for an inferred root.
  bool inferred = false;
  std::vector<std::string> enclosing;  // The checkouts around the root, from the inside out.
  std::string spelled_start;           // How the user reached the start, if that is not its real path.
};

// `root` is taken as given; without it the root is inferred from `start`. The workdir is `start` if that lies within
// the root, else the root.
Result<Workspace> resolve_workspace(const std::string& start, const std::optional<std::string>& root);

}  // namespace beneath
