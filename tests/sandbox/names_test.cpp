#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/protect/protected_names.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

// A repository that is only a layout on disk, and the rules for it. Paths are from its root.
struct Layout : Scratch {
  Layout() { write("ws/.git/config", ""); }

  std::string at(std::string_view path) const { return normalize(join_path(root, path)); }
  ProtectedNames names(Protection protection = {}, std::vector<std::string> other_trees = {}) const {
    protection.root = root;
    protection.user_home = home;
    return must(ProtectedNames::make(std::move(protection), std::move(other_trees)));
  }

  // Each row is a path and the changes forbidden to it: write, directory, link, remove, metadata.
  void check(ProtectedNames& rules, std::initializer_list<std::pair<const char*, const char*>> rows) const {
    for (const auto& [path, expected] : rows) {
      std::string forbidden;
      for (const auto& [change, letter] :
           {std::pair(Change::write, 'w'), std::pair(Change::make_directory, 'd'), std::pair(Change::make_link, 'l'),
            std::pair(Change::remove, 'r'), std::pair(Change::metadata, 'm')}) {
        if (rules.forbids(at(path), change)) forbidden += letter;
      }
      CHECK(cat(path, ' ', forbidden) == cat(path, ' ', expected));
    }
  }
};

TEST_CASE("git directories are known by their names") {
  using enum GitPlace;
  for (const auto& [path, expected] : std::initializer_list<std::pair<const char*, GitPlace>>{
           {"src/hooks", content},
           {".github/config", content},
           {"git", content},
           {"a/.git", git_dir},
           {"a/.GIT", git_dir},
           {"remote.git", git_dir},
           {".git/hooks/a/b", hooks},
           {".git/Hooks", hooks},
           {".git/modules", names},
           {".git/modules/hooks", git_dir},
           {".git/modules/a/b/hooks", hooks},
           {".git/worktrees/a/modules/b", git_dir},
           {".git/refs/heads/hooks", data},
           {".git/objects/.git", git_dir},
       }) {
    GitPlace place = content;
    for (const std::string_view part : split(path, '/')) place = place_within(place, part);
    CHECK_MESSAGE(place == expected, std::string(path));
  }
}

TEST_CASE("a pointer must spell a git directory that no later link can change") {
  for (const char* text : {".git", "../.git/modules/a/b", "/w/.git/worktrees/a", "./.git/./modules/a"}) {
    CHECK_MESSAGE(spells_git_dir(GitPlace::content, text), std::string(text));
  }
  for (const char* text :
       {"", "other", "a.git", ".git/..", ".git/../other", ".git/hooks", ".git/modules", ".git/refs/a"}) {
    CHECK_MESSAGE(!spells_git_dir(GitPlace::content, text), std::string(text));
  }
}

TEST_CASE("the names that are protected by default") {
  const Layout layout;
  ProtectedNames names = layout.names();
  layout.check(names, {{"README.md", ""},
                       {"config", ""},
                       {"hooks/pre-commit", ""},
                       {".gitignore", ""},
                       {"HEAD", "wl"},
                       {"sub/HEAD", ""},
                       {".mcp.json", "wdlrm"},
                       {".MCP.json", "wdlrm"},
                       {".mcp.json.bak", ""},
                       {"sub/.mcp.json", ""},
                       {".envrc", "wdlrm"},
                       {".codex/a/b", "wdlrm"},
                       {".claude", "l"},
                       {".claude/settings.any.json", "wdlrm"},
                       {".claude/commands/a.md", ""},
                       {".gemini/settings.json", "wdlrm"},
                       {".vscode/tasks.json", "wdlrm"},
                       {".vscode/launch.json", ""},
                       {".git", "wlrm"},
                       {".git/index", "l"},
                       {".git/config", "wdlrm"},
                       {".git/config.lock", "l"},
                       {".git/config.worktree", "wdlrm"},
                       {".git/commondir", "wdlrm"},
                       {".git/hooks", "wlrm"},
                       {".git/hooks/pre-commit", "wdlrm"},
                       {".git/hooks/pre-commit.sample", "l"},
                       {".git/refs/heads/config", "l"},
                       {".git/modules/a/hooks/pre-commit", "wdlm"},
                       {".git/modules/a/config", "wl"},
                       {"sub/.git", "wl"},
                       {"sub/.git/config", "wdl"},
                       {"sub/.git/hooks/pre-commit", "wdlm"},
                       {"remote.git/hooks/update", "wdlm"},
                       {"../out/.git/hooks/pre-commit", ""}});
  ProtectedNames wider = layout.names({}, {layout.outside});
  layout.check(wider, {{"../out/.git/hooks/pre-commit", "wdlm"}, {"../out/.mcp.json", ""}});
}

TEST_CASE("the policy adds names and takes them away") {
  const Layout layout;
  ProtectedNames names = layout.names({.protect = {"**/*.pem", "ci/run"},
                                       .unprotect = {".envrc", ".git/hooks", layout.at("test.pem")},
                                       .pinned = {layout.at("policy.json")}});
  layout.check(names, {{"a/b.pem", "wdlrm"},
                       {"a", ""},
                       {"test.pem", ""},
                       {"ci", "l"},
                       {"ci/run/below", "wdlrm"},
                       {"ci/running", ""},
                       {"policy.json", "wdlrm"},
                       {".envrc", ""},
                       {".git/hooks/pre-commit", ""},
                       {".git/config", "wdlrm"}});
}

TEST_CASE("what the config names, and where links lead, is protected as soon as the config says so") {
  const Layout layout;
  layout.symlink("../scripts/check", "ws/own-hooks/pre-commit");
  layout.symlink("shared/env", "ws/.envrc");
  ProtectedNames names = layout.names();
  layout.check(names, {{"own-hooks/a", ""}, {"shared/env", "wdlrm"}, {"shared/other", ""}});
  layout.write("ws/.git/config", "[include]\npath = ../first\n[includeIf \"onbranch:x\"]\npath = ~/../ws/second\n");
  layout.write("ws/first", "[core]\nhooksPath = own-hooks\nfsmonitor = tools/watch\n[include]\npath = first\n");
  layout.check(names, {{"first", "wdlrm"},
                       {"second", "wdlrm"},
                       {"own-hooks/a", "wdlrm"},
                       {"scripts/check", "wdlrm"},
                       {"scripts/other", ""},
                       {"tools/watch", "wdlrm"}});
  layout.write("ws/.git/config", "[unclosed\n");
  layout.check(names, {{"README.md", "wdlrm"}});
}

TEST_CASE("only the records of checkouts inside the root can be changed") {
  const Layout layout;
  layout.write("ws/.git/worktrees/far/gitdir", layout.outside + "/.git\n");
  layout.write("ws/.git/worktrees/sibling/gitdir", layout.root + "2/.git\n");
  layout.write("ws/.git/worktrees/near/gitdir", layout.at("near/.git\n"));
  ProtectedNames names = layout.names();
  layout.check(names, {{".git/worktrees/far", "wdlrm"},
                       {".git/worktrees/far/HEAD", "wdlrm"},
                       {".git/worktrees/far/HEAD.lock", "dl"},
                       {".git/worktrees/far/logs/HEAD", "dlrm"},
                       {".git/worktrees/sibling/HEAD", "wdlrm"},
                       {".git/worktrees/near/HEAD", "l"}});
}

TEST_CASE("a move is judged with all that it carries") {
  const Layout layout;
  for (const char* file : {".vscode/tasks.json", "a/settings.json", "b/notes", "clone/.git/hooks/pre-commit"}) {
    layout.write(cat("ws/", file), "");
  }
  ProtectedNames names = layout.names();
  const auto allows = [&](const char* from, const char* to) {
    return !names.forbids_move(layout.at(from), layout.at(to));
  };
  CHECK(allows("a", "c"));
  CHECK(allows("b", ".claude"));
  CHECK(allows("clone", "b/clone"));
  CHECK(allows("clone/.git", "b/.git"));
  CHECK_FALSE(allows("a", ".claude"));
  CHECK_FALSE(allows(".vscode", "c"));
  CHECK_FALSE(allows(".git", "c"));
  CHECK_FALSE(allows("b/notes", ".envrc"));
  CHECK_FALSE(allows("b", "a/.git"));
  CHECK_FALSE(allows("b", "clone/.git/hooks"));
  CHECK_FALSE(allows("b", ".git/modules/b"));
}

TEST_CASE("configs and pointers are judged by what they say") {
  const Layout layout;
  layout.mkdir("ws/.git/modules/lib");
  layout.symlink("../plain", "ws/odd/.git");
  ProtectedNames names = layout.names();
  const auto accepts = [&](const char* path, const char* text) {
    const auto kind = names.vetted_as(layout.at(path));
    return kind && !names.vet(*kind, layout.at(path), "", text);
  };
  CHECK(accepts(".git/config", "[user]\nname = A\n"));
  CHECK_FALSE(accepts(".git/config", "[core]\nfsmonitor = a\n"));
  CHECK(accepts(".git/modules/lib/config", "[core]\nworktree = ../../../lib\n"));
  CHECK_FALSE(accepts(".git/modules/lib/config", "[core]\nworktree = ../../../../out\n"));
  CHECK_FALSE(accepts(".git/config", "[core]\nworktree = ../lib\n"));
  CHECK(accepts("lib/.git", "gitdir: ../.git/modules/lib\r\n"));
  CHECK_FALSE(accepts("lib/.git", "gitdir: ../plain\n"));
  CHECK_FALSE(accepts("lib/.git", "gitdir: ../odd/.git\n"));
  CHECK_FALSE(accepts("lib/.git", "gitdir: ../../out/.git\n"));
  CHECK_FALSE(accepts(".git", "gitdir: lib/.git\n"));
  CHECK(accepts(".git/worktrees/a/commondir", "../..\n"));
  CHECK_FALSE(accepts(".git/worktrees/a/commondir", "../../../plain\n"));
  CHECK_FALSE(accepts(".git/commondir", "../..\n"));
  CHECK_FALSE(accepts(".git/hooks/config", ""));
}

}  // namespace
}  // namespace beneath::test
