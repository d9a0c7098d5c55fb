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
    ProtectedNames made = must(ProtectedNames::make(std::move(protection), std::move(other_trees)));
    made.refresh();
    return made;
  }

  // Each row is a path, and whether any content may be written there.
  void check(ProtectedNames& rules, std::initializer_list<std::pair<const char*, bool>> rows) const {
    rules.refresh();
    for (const auto& [path, open] : rows)
      CHECK_MESSAGE(!rules.forbids(at(path), Change::write) == open, std::string(path));
  }
};

TEST_CASE("the names that editors and agents run, and those of the policy") {
  const Layout layout;
  layout.symlink("../../kit", "ws/.claude/skills/linked");
  ProtectedNames names =
      layout.names({.protect = {"**/*.pem"}, .unprotect = {layout.at("test.pem")}, .pinned = {"policy.json"}});
  layout.check(names, {{".mcp.json", false},
                       {"sub/.mcp.json", true},
                       {".claude/settings.any.json", false},
                       {".claude/commands/a.md", true},
                       {".codex/a/b", false},
                       {".codex/skills/a/SKILL.md", true},
                       {".gemini/settings.json", false},
                       {".gemini/GEMINI.md", true},
                       {".vscode/tasks.json", false},
                       {".vscode/launch.json", true},
                       {"kit/.claude-plugin/plugin.json", false},
                       {"kit/SKILL.md", true},
                       {"a/b.pem", false},
                       {"test.pem", true},
                       {"policy.json", false},
                       {"../out/.git/hooks/update", true}});
  ProtectedNames wider = layout.names({}, {layout.outside});
  layout.check(wider, {{"../out/.git/hooks/update", false}, {"../out/.mcp.json", true}});
}

TEST_CASE("a checkout is found when a path leads through it") {
  const Layout layout;
  layout.write("ws/.git/config", "[core]\nhooksPath = ours\n");
  layout.write("ws/a/clone/.git/config", "[core]\nhooksPath = theirs\n");
  layout.write("ws/tree/.git", "gitdir: ../.git/worktrees/tree\n");
  ProtectedNames names = layout.names();
  layout.check(names, {{"a/clone/theirs/update", false},
                       {"a/clone/ours/update", true},
                       {"tree/ours/update", false},
                       {"a/ours/update", true},
                       {"theirs/update", true}});
  layout.write("ws/ready/ours/update", "");
  CHECK(contains(names.forbids_checkout(layout.at("ready"), layout.at(".git/worktrees/x")).value_or(""), "ours"));
  CHECK(!names.forbids_checkout(layout.at("ready"), layout.at("ready/.git")));
}

TEST_CASE("what the config names, and where links lead, is protected as soon as the config says so") {
  const Layout layout;
  layout.symlink("../scripts/check", "ws/own-hooks/pre-commit");
  layout.symlink("shared/env", "ws/.envrc");
  ProtectedNames names = layout.names();
  layout.check(names, {{"own-hooks/a", true}, {"shared/env", false}, {"shared/other", true}});
  layout.write("ws/.git/config", "[include]\npath = ../first\n[includeIf \"onbranch:x\"]\npath = ~/../ws/second\n");
  layout.write("ws/first", "[core]\nhooksPath = own-hooks\nfsmonitor = tools/watch\n[include]\npath = first\n");
  layout.check(names, {{"first", false},
                       {"second", false},
                       {"own-hooks/a", false},
                       {"scripts/check", false},
                       {"scripts/other", true},
                       {"tools/watch", false}});
  layout.write("ws/.git/config", "[unclosed\n");
  layout.check(names, {{"README.md", false}});
}

TEST_CASE("only the records of checkouts inside the root can be changed") {
  const Layout layout;
  layout.write("ws/.git/worktrees/far/gitdir", layout.outside + "/.git\n");
  layout.write("ws/.git/worktrees/sibling/gitdir", layout.root + "2/.git\n");
  layout.write("ws/.git/worktrees/near/gitdir", layout.at("near/.git\n"));
  ProtectedNames names = layout.names();
  layout.check(
      names,
      {{".git/worktrees/far/HEAD", false}, {".git/worktrees/sibling/HEAD", false}, {".git/worktrees/near/HEAD", true}});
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
    const Need need = names.judge(layout.at(path), Change::write).need;
    return need >= Need::inert_config && need != Need::never && !names.vet(need, layout.at(path), "", text);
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
