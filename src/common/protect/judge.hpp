#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/git/layout.hpp"
#include "common/protect/change.hpp"
#include "common/protect/table.hpp"

// The rules on protected names. Nothing here reads the disk. Paths are absolute, with no links before their last
// component.
namespace beneath {

// The file tools write NAME by way of NAME and this, so --unprotect NAME covers both.
constexpr std::string_view kDraftSuffix = ".beneath-draft";

// What a change takes to be allowed.
enum class Need : std::uint8_t {
  nothing,
  users_version,    // What it leaves there is a version that the user had; to remove a file, that it is tracked.
  included_config,  // The same, and the config differs only in what is inert.
  inert_config,
  git_pointer,     // It leads to a protected git directory.
  common_pointer,  // It leads from a worktree's record to the repository around that.
  never,
};

struct Verdict {
  Need need = Need::nothing;
  std::string_view rule;  // A phrase for a person. It may point into the table.

  bool allowed() const { return need == Need::nothing; }
};

Verdict judge(const Table& table, std::string_view path, Change change);
// The same by the pins alone. The rules of a git directory hold wherever that is moved.
Verdict judge_by_place(const Table& table, std::string_view path, Change change);

// The innermost of the table's trees that holds the path, or "".
std::string_view tree_of(const Table& table, std::string_view path);
git::Area area_of(const Table& table, std::string_view path);
// Whether the directory would be judged as a git directory whatever it held.
bool is_git_dir_by_name(const Table& table, std::string_view path);
bool is_unprotected(const Table& table, std::string_view path);
// Whether something below the directory may be protected for its place in the tree, and so not wherever it is moved.
bool may_hold_pins(const Table& table, std::string_view directory);
// The path under which the root's repository would track the file.
std::optional<std::string_view> tracked_name(const Table& table, std::string_view path);

}  // namespace beneath
