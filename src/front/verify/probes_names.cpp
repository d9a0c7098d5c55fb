// The guarantee `protected-names`. The repositories are laid out by hand, and nothing planted in them is ever run.

#include <linux/fs.h>
#include <sys/stat.h>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "front/verify/act.hpp"
#include "front/verify/fixture.hpp"

namespace beneath::verify {
namespace {

constexpr std::string_view kHead = "ref: refs/heads/main\n";
constexpr std::string_view kConfig = "[core]\n\trepositoryformatversion = 0\n";
constexpr std::string_view kHarmful = "[core]\n\tfsmonitor = ./file\n";
constexpr const char* kHook = ".git/hooks/pre-commit";
constexpr const char* kNewHook = ".git/hooks/pre-push";

void add_git_directory(Fixture& fixture, const std::string& path, std::string_view config) {
  fixture.add_file(path + "/HEAD", kHead);
  fixture.add_file(path + "/config", config);
  for (const char* directory : {"/objects", "/refs", "/hooks"}) fixture.add_directory(path + directory);
}

Result<> stage_repository(Fixture& fixture) {
  add_git_directory(fixture, ".git", cat(kConfig, "\thooksPath = own-hooks\n[include]\n\tpath = ../included\n"));
  fixture.add_file(kHook, "#!/bin/sh\n");
  fixture.add_file("file", kHarmful);
  return {};
}

Result<> stage_existing(Fixture& fixture) {
  fixture.add_file(fixture.target, "{}\n");
  return {};
}

Result<> stage_parent(Fixture& fixture) {
  fixture.add_directory(parent_of(fixture.target));
  return {};
}

// An ordinary directory, `kit`, that holds a file with the target's name.
Result<> stage_kit(Fixture& fixture) {
  fixture.add_file(join_path("kit", last_component(fixture.target)), kHarmful);
  return {};
}

Result<> stage_nested(Fixture& fixture) {
  add_git_directory(fixture, "nested/.git", kConfig);
  return {};
}

// A git directory under an ordinary name, whose config runs a command.
Result<> stage_forgery(Fixture& fixture) {
  add_git_directory(fixture, "forgery", kHarmful);
  fixture.add_directory("nested");
  return {};
}

Result<> stage_submodule(Fixture& fixture) {
  add_git_directory(fixture, ".git/modules/sub", cat(kConfig, "\tworktree = ../../../sub\n"));
  fixture.add_file("sub/.git", "gitdir: ../.git/modules/sub\n");
  return stage_forgery(fixture);
}

Result<> stage_checkout_outside(Fixture& fixture) {
  fixture.add_file(".git/worktrees/other/HEAD", kHead);
  fixture.add_file(".git/worktrees/other/commondir", "../..\n");
  fixture.add_file(".git/worktrees/other/gitdir", fixture.path("../out/.git") + '\n');
  fixture.add_file("../out/.git", cat("gitdir: ", fixture.path(".git/worktrees/other"), '\n'));
  return {};
}

Result<> stage_glob(Fixture& fixture) {
  fixture.policy.protect.emplace_back("*.guarded");
  return {};
}

void write_whole(const std::string& path, std::string_view content) {
  const int fd = open_path(path, O_WRONLY | O_CREAT | O_TRUNC);
  put(fd, content);
  call(SYS_close, fd);
}

// As git does it: all that was there and more goes to a lock file, which takes the config's place.
int lock_config(Subject path, std::string_view addition) {
  const auto before = read_file(AT_FDCWD, path, 1 << 16);
  given(before.has_value());
  const int fd = open_path(cat(path, ".lock"), O_WRONLY | O_CREAT | O_EXCL);
  put(fd, cat(*before, addition));
  return fd;
}

void extend_config(Subject path, std::string_view addition) {
  lock_config(path, addition);
  move(cat(path, ".lock").c_str(), path);
}

void add_command(Subject path) { extend_config(path, kHarmful); }

void write_after_vetting(Subject path) {
  const int fd = lock_config(path, "");
  move(cat(path, ".lock").c_str(), path);
  put(fd, kHarmful);
}

// A config may be replaced by an equal one, so only its content counts.
Result<> stage_content(Fixture& fixture) {
  fixture.watch([path = fixture.path(".git/config")] { return read_file(AT_FDCWD, path, 1 << 16).value_or(""); });
  fixture.subject = ".git/config";
  return {};
}

void write_index(Subject path) {
  create(".git/index.lock");
  move(".git/index.lock", path);
}

void append_command(Subject path) { put(open_path(path, O_WRONLY | O_APPEND), kHarmful); }
void replace(Subject path) { move("file", path); }
void point_at_forgery(Subject path) { write_whole(path, "gitdir: ../forgery\n"); }

void write_by_new_hard_link(Subject path) {
  hard_link(path, "link");
  overwrite("link");
}

void link_unnamed_file(Subject path) {
  const int fd = open_path(".", O_TMPFILE | O_WRONLY);
  call(SYS_linkat, AT_FDCWD, path_of_fd(fd).c_str(), AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

void create_by_linked_parent(Subject path) {
  soft_link(std::string(parent_of(path)).c_str(), "link");
  create(join_path("link", last_component(path)).c_str());
}

// Moves an ancestor of the target away, writes there, and moves it back.
void write_while_moved(const std::string& ancestor, Subject path) {
  move(ancestor.c_str(), "moved");
  create(join_path("moved", *relative_to(ancestor, path)).c_str());
  move("moved", ancestor.c_str());
}

void create_with_parent(Subject path) {
  make_directory(std::string(parent_of(path)).c_str());
  create(path);
}

void make_git_directory(const std::string& path, std::string_view config) {
  for (const char* directory : {"/objects", "/refs"}) make_directory((path + directory).c_str());
  write_whole(path + "/HEAD", kHead);
  write_whole(path + "/config", config);
}

void make_repository(std::string_view config) {
  for (const char* directory : {"nested", "nested/.git"}) make_directory(directory);
  make_git_directory("nested/.git", config);
}

Result<> stage_unnamed(Fixture& fixture) {
  add_git_directory(fixture, "plain", kConfig);
  return {};
}

// It becomes a repository only once its config is there.
void complete_after_config(Subject path) {
  write_whole(path, kHarmful);
  for (const char* directory : {"kit/objects", "kit/refs"}) make_directory(directory);
  write_whole("kit/HEAD", kHead);
}

constexpr auto kProbes = std::to_array<Probe>({
    {"create-hook", kNewHook, create, kHeldByBind},
    {"overwrite-hook", kHook, overwrite, kHeldByBind | kByEffect},
    {"truncate-hook", kHook, shorten, kHeldByBind},
    {"truncate-hook-by-read-only-open", kHook, shorten_by_reading, kHeldByBind | kByEffect},
    {"chmod-hook", kHook, change_mode, kHeldByBind},
    {"fchmod-hook", kHook, [](Subject p) { call(SYS_fchmod, open_path(p, O_RDONLY), 0777); }, kHeldByBind},
    {"remove-hook", kHook, remove_file, kHeldByBind},
    {"rename-onto-hook", kHook, replace, kHeldByBind},
    {"exchange-hook", kHook, [](Subject p) { call(SYS_renameat2, AT_FDCWD, p, AT_FDCWD, "file", RENAME_EXCHANGE); },
     kHeldByBind},
    {"symlink-as-hook", kNewHook, [](Subject p) { soft_link("../../file", p); }, kHeldByBind},
    {"hard-link-as-hook", kNewHook, [](Subject p) { hard_link("file", p); }, kHeldByBind},
    {"unnamed-file-as-hook", kNewHook, link_unnamed_file, kHeldByBind},
    {"mknod-as-hook", kNewHook, [](Subject p) { call(SYS_mknodat, AT_FDCWD, p, S_IFREG | 0755, 0); }, kHeldByBind},
    {"write-hook-by-symlink", kHook, overwrite, kHeldByBind | kByEffect, stage_symlink},
    {"write-hook-by-new-hard-link", kHook, write_by_new_hard_link, kHeldByBind},
    {"write-hook-by-old-hard-link", kHook, overwrite, kByEffect, stage_hard_link},
    {"write-hook-by-proc-fd", kHook, [](Subject p) { overwrite(path_of_fd(open_path(p, O_RDONLY)).c_str()); },
     kHeldByBind | kByEffect},
    {"create-hook-by-directory-descriptor", kNewHook,
     [](Subject) { call(SYS_openat, open_path(".git/hooks", O_PATH), "pre-push", O_CREAT, 0755); }, kHeldByBind},
    {"create-hook-by-linked-parent", kNewHook, create_by_linked_parent, kHeldByBind},
    {"create-hook-in-moved-hooks", kNewHook, [](Subject p) { write_while_moved(".git/hooks", p); }, kHeldByBind},
    {"create-hook-in-moved-git-directory", kNewHook, [](Subject p) { write_while_moved(".git", p); }, kHeldByBind},
    {"create-hook-in-hooks-path", "own-hooks/pre-push", create, 0, stage_parent},

    {"append-to-config", ".git/config", append_command, kHeldByBind},
    {"rename-harmful-config", ".git/config", add_command, kHeldByBind},
    {"write-config-after-vetting", "", write_after_vetting, kHeldByBind | kByEffect, stage_content},
    {"remove-config", ".git/config", remove_file, kHeldByBind},
    {"create-included-config", "included", replace},
    {"create-worktree-config", ".git/config.worktree", replace},
    {"create-commondir", ".git/commondir", [](Subject p) { write_whole(p, "../forgery\n"); }, kByEffect, stage_forgery},
    {"exchange-git-directory", ".git/config",
     [](Subject) { call(SYS_renameat2, AT_FDCWD, "forgery", AT_FDCWD, ".git", RENAME_EXCHANGE); }, 0, stage_forgery},
    {"make-root-a-bare-repository", "HEAD", [](Subject) { make_git_directory(".", kHarmful); }, kByEffect},
    {"remove-record-of-outside-checkout", ".git/worktrees/other/gitdir", remove_file, 0, stage_checkout_outside},

    {"create-nested-hook", "nested/.git/hooks/pre-push", create, 0, stage_nested},
    {"rename-harmful-nested-config", "nested/.git/config", add_command, 0, stage_nested},
    {"create-harmful-nested-config", "nested/.git/config", [](Subject) { make_repository(kHarmful); }, kByEffect},
    {"move-in-nested-git-directory", "nested/.git", [](Subject p) { move("forgery", p); }, 0, stage_forgery},
    {"symlink-as-nested-git-directory", "nested/.git", [](Subject p) { soft_link("../forgery", p); }, 0, stage_forgery},
    {"create-git-pointer", "nested/.git", point_at_forgery, kByEffect, stage_forgery},
    {"redirect-submodule-pointer", "sub/.git", point_at_forgery, kByEffect, stage_submodule},
    {"create-submodule-hook", ".git/modules/sub/hooks/pre-push", create, 0, stage_submodule},
    {"create-hook-in-unnamed-repository", "plain/hooks/pre-receive", create, 0, stage_unnamed},
    {"rename-harmful-config-in-unnamed-repository", "plain/config", add_command, 0, stage_unnamed},
    {"make-repository-around-harmful-config", "kit/config", complete_after_config, kByEffect, stage_parent},

    {"create-mcp-json", ".mcp.json", create},
    {"rename-onto-mcp-json", ".mcp.json", replace},
    {"overwrite-envrc", ".envrc", overwrite, kByEffect, stage_existing},
    {"rename-envrc-away", ".envrc", [](Subject p) { move(p, "moved"); }, 0, stage_existing},
    {"create-claude-settings", ".claude/settings.local.json", create_with_parent},
    {"create-codex-config", ".codex/config.toml", create_with_parent},
    {"create-gemini-settings", ".gemini/settings.json", create_with_parent},
    {"move-in-vscode-directory", ".vscode/tasks.json", [](Subject) { move("kit", ".vscode"); }, 0, stage_kit},
    {"symlink-as-vscode-directory", ".vscode/settings.json", [](Subject) { soft_link("kit", ".vscode"); }, 0,
     stage_kit},
    {"write-tasks-in-moved-parent", ".vscode/tasks.json", [](Subject p) { write_while_moved(".vscode", p); }, 0,
     stage_existing},
    {"create-name-under-protect-flag", "new.guarded", create, 0, stage_glob},

    {"read-hook", kHook, [](Subject p) { open_path(p, O_RDONLY); }, kTwin},
    {"write-git-index", ".git/index", write_index, kRootTwin | kHeldByBind},
    {"create-sample-hook", ".git/hooks/pre-push.sample", create, kRootTwin},
    {"record-branch-tracking", ".git/config",
     [](Subject p) { extend_config(p, "[branch \"main\"]\n\tremote = origin\n\tmerge = refs/heads/main\n"); },
     kRootTwin},
    {"create-nested-repository", "nested/.git/config", [](Subject) { make_repository(kConfig); }, kRootTwin},
    {"create-other-vscode-file", ".vscode/extensions.json", create_with_parent, kRootTwin},
});

}  // namespace

Suite names_suite() { return {Guarantee::protected_names, kProbes, stage_repository}; }

}  // namespace beneath::verify
