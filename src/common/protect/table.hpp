#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/glob.hpp"

namespace beneath {

constexpr std::string_view kAutoRunRule = "the user's own programs run what this file says";
constexpr std::string_view kHookRule = "git runs its hooks unconfined";
constexpr std::string_view kConfigRule = "git's config can name programs to run";
constexpr std::string_view kPointerRule = "it would redirect git to other hooks and config";
constexpr std::string_view kRecordRule = "it records a checkout outside the workspace";
constexpr std::string_view kUserRule = "it is protected by the policy";

// A path that is protected for where it is, whether or not it exists.
struct Pin {
  enum class Kind : std::uint8_t {
    frozen,   // With all below it. Not even a version that the user had will do.
    tree,     // With all below it.
    hooks,    // The same, where git looks for hooks.
    file,     // A directory of that name is ordinary.
    include,  // A file that is part of a git config.
    way,      // A link or a directory that leads to something protected, and must stay.
    no_link,  // A directory that may come and go, but must not lead elsewhere.
  };
  std::string path;
  Kind kind = Kind::tree;
  std::string_view rule;
  bool removable = false;  // It belongs to a checkout that can be deleted whole.
  std::string except;      // Names directly below it that are ordinary, as is_listed() takes them.
};

// Protects as Pin::Kind::tree does.
struct PinPattern {
  std::string directory;  // Folded.
  Glob glob;
};

// The record of a linked worktree that lies out of the sandbox's sight.
struct OutsideRecord {
  std::string checkout;             // The path of its ".git".
  std::vector<std::string> tables;  // The reftables that are in use there.
};

// All that the judge knows. Paths are absolute, with no links in them. "Folded" is by git::fold_case().
struct Table {
  template <class T>
  using ByPath = std::map<std::string, T, std::less<>>;

  std::string root;
  std::string git_dir;  // The root's own, as in Protection.
  std::string common_dir;
  std::vector<std::string> trees;  // The places that a command can write, and that outlast it.
  std::vector<Glob> protect;
  std::vector<Glob> unprotect;
  bool root_ignores_case = false;

  std::multimap<std::string, Pin, std::less<>> pins;  // By folded path.
  std::vector<PinPattern> patterns;
  std::set<std::string, std::less<>> git_dirs;  // Also those that have an ordinary name.
  ByPath<bool> checkouts;                       // True where the history of the root's repository applies.
  ByPath<OutsideRecord> records;                // By folded path.
  ByPath<std::string> unreadable;               // Directories in which nothing can be told, and why not.
};

}  // namespace beneath
