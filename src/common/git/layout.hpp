#pragma once

#include <string_view>

// The git directories that are known by their names, which a command cannot give unseen. These are protected from the
// moment they are made; unnamed_repository.hpp has the rest.
namespace beneath {

constexpr std::string_view kHookNames =
    "applypatch-msg commit-msg fsmonitor-watchman p4-changelist p4-post-changelist p4-pre-submit p4-prepare-changelist "
    "post-applypatch post-checkout post-commit post-index-change post-merge post-receive post-rewrite post-update "
    "pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase pre-receive prepare-commit-msg "
    "proc-receive push-to-checkout reference-transaction sendemail-validate update";

enum class GitPlace {
  content,  // Not within a git directory.
  git_dir,  // A git directory, or a directory in one that a pointer could present as one.
  names,    // "modules" or "worktrees", whose entries are git directories.
  hooks,
  data,  // "objects", "refs" and "logs", where a "config" is only a branch.
};

// The place of the entry `name` in a directory whose place is `parent`.
GitPlace place_within(GitPlace parent, std::string_view name);

// Whether the text of a path, followed from `start`, ends in a git directory whatever its earlier parts are made to
// lead to later.
bool spells_git_dir(GitPlace start, std::string_view text);

// How many submodules deep the git directory is that the text of a path spells.
int submodule_depth(std::string_view text);
bool is_hook_name(std::string_view name);

// Some filesystems ignore case.
bool same_name(std::string_view a, std::string_view b);
bool has_suffix(std::string_view name, std::string_view suffix);
bool is_below(std::string_view top, std::string_view path);

}  // namespace beneath
