#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// What the names in a path mean to git (gitrepository-layout(5)).
namespace beneath::git {

constexpr std::string_view kHookNames =
    "applypatch-msg commit-msg fsmonitor-watchman p4-changelist p4-post-changelist p4-pre-submit p4-prepare-changelist "
    "post-applypatch post-checkout post-commit post-index-change post-merge post-receive post-rewrite post-update "
    "pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase pre-receive prepare-commit-msg "
    "proc-receive push-to-checkout reference-transaction sendemail-validate update";

enum class Area : std::uint8_t {
  content,  // Not within a git directory.
  git_dir,  // A git directory, or one of its directories that has no meaning below.
  hooks,
  data,  // "objects", "refs" and "logs", where a "config" is only a branch.
  // "modules", "worktrees" and below. Any directory there may be a git directory, whatever it is called: a submodule's
  // name can have slashes.
  nested,
  nested_refs,  // A "refs" there, which is known for what it is only by the next name.
};

// The same text for all names that a filesystem which ignores case may take for one. The functions below take names so.
std::string fold_case(std::string_view name);

// The area of the entry `name` in a directory whose area is `parent`.
Area area_within(Area parent, std::string_view name);
bool may_be_git_dir(Area area);
bool is_hook_name(std::string_view name);

// Whether the text of a path, followed from `start`, ends in a git directory whatever its earlier parts are made to
// lead to later.
bool spells_git_dir(Area start, std::string_view text);

// Whether it has "HEAD", and "commondir" or both "objects" and "refs". What they are is not asked.
bool has_repository_names(int directory, const std::string& path);
// Whether git accepts the "HEAD" there.
bool has_valid_head(int directory, const std::string& path);

}  // namespace beneath::git
