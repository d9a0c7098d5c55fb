#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/wire.hpp"

namespace beneath {

// Something that a git config may have git run.
struct NamedFile {
  enum class Kind : std::uint8_t {
    program,   // A word that the shell looks up on the PATH. It counts only while such a file exists.
    argument,  // A word that may be anything.
    script,    // A word that is spelled like a file's path.
    hooks,     // A directory of them.
    last = hooks,
  };
  Kind kind = Kind::script;
  std::string path;     // Absolute, or from wherever git runs.
  bool unasked = true;  // Git runs it by itself, so also in each checkout that `git status` looks into.
  WIRE_FIELDS(kind, path, unasked)
  bool operator==(const NamedFile&) const = default;
};

// What the rules on protected names need to know of a workspace. Paths are absolute, with no links in them.
struct Protection {
  std::string root;
  std::string git_dir;                 // The root's own; empty if it has none, or one that does not point back at it.
  std::string common_dir;              // The same as git_dir, but for a linked worktree.
  std::vector<std::string> protect;    // Globs from the root.
  std::vector<std::string> unprotect;  // Globs from the root.
  // Files and trees that no change is good enough for, absolute or from the root: Beneath's config and state, a
  // --policy file, the user's own git config, and what a checkout around the root runs.
  std::vector<std::string> pinned;
  std::string user_home;  // For "~/" in the repository's config.
  // By the git configs that a sandbox cannot read. Any word of theirs may be a secret.
  std::vector<NamedFile> named_outside;
  std::string ledger_dir;  // The state directory of the repository's main checkout, if that is not the root.
  WIRE_FIELDS(root, git_dir, common_dir, protect, unprotect, pinned, user_home, named_outside, ledger_dir)
};

}  // namespace beneath
