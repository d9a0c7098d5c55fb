#include <sys/stat.h>

#include <cstdlib>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/workspace/workspace.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

struct Checkouts : Scratch {
  Checkouts() {
    if (const char* variable = std::getenv("HOME")) own_home = variable;
    ::setenv("HOME", home.c_str(), 1);
    init_repository();
  }
  ~Checkouts() { ::setenv("HOME", own_home.c_str(), 1); }

  // "ROOT WORKDIR GIT_DIR COMMON_DIR", each from the top, or the error's code.
  std::string resolved(const std::string& start, const std::optional<std::string>& given = {}) const {
    const auto found = resolve_workspace(join_path(top, start), given ? join_path(top, *given) : given);
    if (!found) return std::string(name_of(found.error().code));
    const auto shown = [&](const std::string& path) { return relative_to(top, path).value_or("-"); };
    return cat(shown(found->root), ' ', found->workdir, ' ', shown(found->git_dir), ' ', shown(found->common_dir));
  }

  void add_submodule() const {
    CHECK_EXIT(shell("git clone -q . ../lib && git -c protocol.file.allow=always submodule add -q ../lib sub"), 0);
  }

  std::string own_home;
};

TEST_CASE_FIXTURE(Checkouts, "the root is the nearest checkout, or else the directory") {
  mkdir("ws/a/b");
  mkdir("ws/a/nested/.git");
  symlink("ws/a", "alias");
  CHECK(resolved("ws") == "ws . ws/.git ws/.git");
  CHECK(resolved("ws/a/b") == "ws a/b ws/.git ws/.git");
  CHECK(resolved("alias/b") == "ws a/b ws/.git ws/.git");
  CHECK(resolved("ws/a/nested") == "ws/a/nested . ws/a/nested/.git ws/a/nested/.git");
  CHECK(resolved("out") == "out . - -");
}

TEST_CASE_FIXTURE(Checkouts, "a given root is taken as it is") {
  mkdir("ws/a/b");
  symlink("ws/a", "alias");
  CHECK(resolved("ws/a/b", "alias") == "ws/a b - -");
  CHECK(resolved("out", "ws") == "ws . ws/.git ws/.git");
  CHECK(resolved("gone", "ws") == "ws . ws/.git ws/.git");
  CHECK(resolved("home", "home") == "home . - -");
  for (const std::string& bad : {cat("none"), cat("ws/file"), cat("ws", '\0'), std::string(5000, 'x')}) {
    CHECK(resolved("ws", bad) == "invalid_root");
    CHECK(resolved(bad) == "invalid_root");
  }
  CHECK(resolve_workspace(root, "").error().code == Code::invalid_root);
}

TEST_CASE_FIXTURE(Checkouts, "the home and what is above it are never inferred") {
  for (const char* directory : {"home/.git", ".git", "home/notes/today", "home/project/.git"}) mkdir(directory);
  symlink("home", "home-link");
  for (const std::string& spelling : {home, top + "/home-link/"}) {
    ::setenv("HOME", spelling.c_str(), 1);
    CHECK(resolved("home/notes/today") == "home/notes/today . - -");
    CHECK(resolved("home/project") == "home/project . home/project/.git home/project/.git");
    CHECK(resolved("out") == "out . - -");
    for (const char* start : {"home", ".", "/"}) CHECK(resolved(start) == "invalid_root");
  }
  CHECK(contains(resolve_workspace(home, {}).error().message, "--root " + home));
}

TEST_CASE_FIXTURE(Checkouts, "another user's .git in a shared directory does not widen the root") {
  mkdir("out/mine");
  mkdir("out/.git");
  ::chmod(outside.c_str(), 01777);
  CHECK(resolved("out/mine") == "out mine out/.git out/.git");
  // Only root can make a file of another user's.
  if (const auto other = users().back()) {
    REQUIRE(::chown((outside + "/.git").c_str(), *other, *other) == 0);
    CHECK(resolved("out/mine") == "out/mine . - -");
  }
}

TEST_CASE_FIXTURE(Checkouts, "worktrees and submodules get their git directories") {
  add_submodule();
  CHECK_EXIT(shell("git worktree add -q ../tree && git -C sub worktree add -q \"$OUT/subtree\" && "
                   "git clone -q --bare . ../bare.git && git -C ../bare.git worktree add -q ../of-bare"),
             0);
  const std::string of_tree = "tree . ws/.git/worktrees/tree ws/.git";
  const std::string of_submodule = "ws/sub . ws/.git/modules/sub ws/.git/modules/sub";
  CHECK(resolved("tree") == of_tree);
  CHECK(resolved("ws/sub") == of_submodule);
  CHECK(resolved("out/subtree") == "out/subtree . ws/.git/modules/sub/worktrees/subtree ws/.git/modules/sub");
  CHECK(resolved("of-bare") == "of-bare . bare.git/worktrees/of-bare bare.git");

  CHECK_EXIT(shell("git -C sub sparse-checkout set x"), 0);
  CHECK(resolved("ws/sub") == of_submodule);
  write("tree/.git", "gitdir: ../ws/.git/worktrees/tree\r\n");
  write("ws/.git/worktrees/tree/gitdir", "../../../../tree/.git\n");
  CHECK(resolved("tree") == of_tree);

  mkdir("inner/.bare");
  write("inner/.git", "gitdir: ./.bare\n");
  CHECK(resolved("inner") == "inner . inner/.bare inner/.bare");
}

TEST_CASE_FIXTURE(Checkouts, "nothing planted in a root wins a directory outside it") {
  add_submodule();
  CHECK_EXIT(shell("git worktree add -q ../tree && git worktree add -q ../out/nested"), 0);
  const std::string victim = root + "/.git";

  for (const std::string& target : {victim, victim + "/worktrees/tree", victim + "/modules/sub", home, cat("/")}) {
    INFO(target);
    write("out/.git", "gitdir: " + target + "\n");
    CHECK(resolved("out") == "out . - -");
    CHECK_EXIT(shell("cd $OUT && ln -sfn " + target + " .git"), 0);
    CHECK(resolved("out") == "out . - -");
    CHECK_EXIT(shell("rm $OUT/.git"), 0);
  }

  // A checkout below the root is replaced by a link, so that its record seems to name the root.
  CHECK_EXIT(shell("cd $OUT && mv nested/.git . && rm -r nested && ln -s . nested"), 0);
  CHECK(resolved("out") == "out . - -");

  // A forged record, which points back as a real one would.
  write("out/.git", "gitdir: record\n");
  write("out/record/gitdir", outside + "/.git\n");
  write("out/record/commondir", victim + "\n");
  CHECK(resolved("out") == "out . out/record out/record");

  write("plain/.git/commondir", victim + "\n");
  CHECK(resolved("plain") == "plain . plain/.git plain/.git");

  // Whoever could write the common directory rewrites the real record.
  CHECK_EXIT(shell("git init -q ../other"), 0);
  write("ws/.git/worktrees/tree/commondir", top + "/other/.git\n");
  CHECK(resolved("tree") == "tree . - -");

  CHECK_EXIT(shell("mkdir ../piped && mkfifo ../piped/.git"), 0);
  CHECK(resolved("piped", "piped") == "piped . - -");
}

}  // namespace
}  // namespace beneath::test
