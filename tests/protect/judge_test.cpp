#include "common/protect/judge.hpp"

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

using git::Area;

// A workspace at /w that is on no disk.
Table example() {
  Table table{.root = "/w", .git_dir = "/w/.git", .common_dir = "/w/.git", .trees = {"/w", "/grant"}};
  table.protect.push_back(must(Glob::compile("ci/*.yml")));
  table.unprotect.push_back(must(Glob::compile("free/.git")));
  using enum Pin::Kind;
  for (const Pin& pin : std::initializer_list<Pin>{{"/w/.git", way},
                                                   {"/w/.git/hooks", hooks},
                                                   {"/w/.envrc", tree},
                                                   {"/w/.agent", tree, "", false, "notes*"},
                                                   {"/w/policy.json", frozen},
                                                   {"/w/tools/filter", file},
                                                   {"/w/shared.inc", include},
                                                   {"/w/clone/own", hooks, "", true},
                                                   {"/w/lib", no_link}}) {
    table.pins.emplace(pin.path, pin);
  }
  table.patterns.push_back({"/w/.skills", must(Glob::compile("*/plugin"))});
  table.git_dirs = {"/w/.git", "/w/plain"};
  table.checkouts = {{"/w", true}, {"/w/clone", false}, {"/w/tree", true}, {"/w/b.git/main", true}};
  table.records["/w/.git/worktrees/far"] = {"/far/.git", {"1.ref"}};
  table.unreadable["/w/closed"] = "it cannot be read";
  return table;
}

TEST_CASE("what each change to each name takes") {
  // The letters are for a write, a directory, a link, a removal and a change of mode. They say what it takes: nothing
  // (.), a version of the user's (v), that and an inert change (i), inert config (c), a good pointer (p, q), or never
  // (X).
  const Table table = example();
  for (const auto& [path, expected] : std::initializer_list<std::pair<const char*, const char*>>{
           {"README.md", "....."},
           {"hooks/pre-commit", "....."},
           {"s/config", "....."},
           {"HEAD", "X.X.."},
           {"head", "....."},
           {"sub/HEAD", "....."},
           {".envrc", "v.vvv"},
           {".ENVRC", "v.vvv"},
           {"sub/.envrc", "....."},
           {".agent/a/b", "v.vvv"},
           {".agent/notes/a", "....."},
           {".skills", "..v.."},
           {".skills/a", "..v.."},
           {".skills/a/plugin/b", "v.vvv"},
           {".skills/a/text", "....."},
           {"policy.json", "XXXXX"},
           {"ci", "..v.."},
           {"ci/a.yml", "vvvvv"},
           {"tools", "..v.."},
           {"tools/filter", "v.vvv"},
           {"tools/filter/below", "....."},
           {"shared.inc", "iXXvX"},
           {"lib", "..X.."},
           {"clone/own/update", "v.v.v"},
           {"closed/a", "XXXXX"},
           {".git", "X.XXX"},
           {".git/index", "..X.."},
           {".git/config", "cXXXX"},
           {".git/config.worktree", "cXXXX"},
           {".git/commondir", "XXXXX"},
           {".git/hooks/pre-commit", "v.Xvv"},
           {".git/hookſ/pre-commit", "v.Xvv"},
           {".g\u200cit/HOOKS/pre-commit", "v.Xvv"},
           {".git/hooks/helper.sh", "v.X.v"},
           {".git/hooks/pre-commit.sample", "..X.."},
           {".git/hooks/pre-commit.d/a.sample", "v.Xvv"},
           {".git/refs/heads/config", "..X.."},
           {".git/modules/a/config", "c.X.."},
           {".git/modules/a/hooks/pre-commit", "v.X.v"},
           {".git/modules/src/hooks/HEAD", "..X.."},
           {".git/modules/app/logs/config", "c.X.."},
           {".git/modules/a/refs/heads/config", "..X.."},
           {".git/worktrees/near/commondir", "q.X.."},
           {".git/worktrees/far/HEAD", "XXXXX"},
           {".git/worktrees/far/HEAD.lock", ".XX.."},
           {".git/worktrees/far/logs/HEAD", ".XXXX"},
           {".git/worktrees/far/reftable/1.ref", "XXXXX"},
           {".git/worktrees/far/reftable/2.ref", ".XX.."},
           {"sub/.git", "p.X.."},
           {"sub/.git/config", "cXX.."},
           {"free/.git/config", "....."},
           {"b.git", "..X.."},
           {"b.git/hooks/update", "v.X.v"},
           {"b.git/main/config", "....."},
           {"plain/hooks/update", "v.X.v"},
           {"/grant/.git/hooks/update", "v.X.v"},
           {"/tmp/.git/hooks/update", "....."},
       }) {
    std::string needs;
    for (const Change change :
         {Change::write, Change::make_directory, Change::make_link, Change::remove, Change::metadata}) {
      needs += ".vicpqX"[static_cast<int>(judge(table, join_path("/w", path), change).need)];
    }
    CHECK(cat(path, ' ', needs) == cat(path, ' ', expected));
  }
}

TEST_CASE("the root's history applies in its own checkouts alone") {
  const Table table = example();
  CHECK(tracked_name(table, "/w/a/b").value_or("none") == "a/b");
  CHECK(tracked_name(table, "/w/tree/a/b").value_or("none") == "a/b");
  for (const char* path : {"/w/clone/a", "/w/.git/hooks/update", "/grant/a"}) CHECK(!tracked_name(table, path));
}

TEST_CASE("a pointer must spell a git directory that no later link can change") {
  for (const char* text : {".git", "../.git/modules/a/hooks", "/w/b.git/worktrees/a", "./.git/./modules/a"}) {
    CHECK_MESSAGE(git::spells_git_dir(Area::content, text), std::string(text));
  }
  for (const char* text :
       {"", "other", ".git/..", ".git/modules/../../a", ".git/hooks", ".git/refs/a", "b.git/main/a"}) {
    CHECK_MESSAGE(!git::spells_git_dir(Area::content, text), std::string(text));
  }
}

}  // namespace
}  // namespace beneath::test
