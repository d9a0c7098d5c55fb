// What one run leaves behind must not widen the next.

#include "tests/policy/user.hpp"

namespace beneath::test {
namespace {

struct Earlier : User {
  void has_run_in(const std::string& directory) const { mkdir(must(state_directory(directory))); }

  Result<Settings> inferred(const std::string& start) const {
    return load_settings(TRY(resolve_workspace(start, {})), {}, {});
  }

  void configure(const std::string& text) const { write("home/.config/beneath/config.json", text); }
};

TEST_CASE_FIXTURE(Earlier, "a link out of another workspace opens nothing") {
  write("home/private/x", "", 0755);
  mkdir("out/v1");
  symlink(home + "/private", "out/.venv/bin");
  symlink("v1", "out/current");
  set("PATH", outside + "/.venv/bin");
  const auto opens = [&] { return std::ranges::count(must(spec()).grants, home + "/private", &Grant::path) > 0; };
  has_run_in(home);
  CHECK(opens());
  CHECK(spec({"--read", outside + "/.venv/bin"}));
  has_run_in(outside);
  CHECK(!opens());
  CHECK_CONTAINS(error_of(spec({"--read", outside + "/.venv/bin"})), "could have made the link");
  CHECK(spec({"--read", outside + "/current"}));
  CHECK_CONTAINS(error_of(spec({"--write", outside + "/current"})), "could have made the link");
}

TEST_CASE_FIXTURE(Earlier, "a link does not make a read-only root writable") {
  symlink(".", "ws/build");
  mkdir("ws/real");
  CHECK(spec({"--write", root + "/build"}));
  CHECK(spec({"--read-only", "--write", root + "/real"}));
  CHECK_CONTAINS(error_of(spec({"--read-only", "--write", root + "/build"})), "could have made the link");
}

TEST_CASE_FIXTURE(Earlier, "a link does not choose the root, and a credential store is never inferred") {
  for (const char* directory : {"home/.ssh", "home/notes", "home/.codex/worktrees/a/.git"}) mkdir(directory);
  CHECK_CONTAINS(error_of(inferred(home + "/.ssh")), "credentials are kept there");
  CHECK(load_settings(must(resolve_workspace(root, home + "/.ssh")), {}, {}));
  CHECK(inferred(home + "/.codex/worktrees/a"));

  symlink(home + "/notes", "ws/docs");
  CHECK(inferred(root + "/docs"));
  has_run_in(root);
  CHECK_CONTAINS(error_of(inferred(root + "/docs")), "could have made the link");
  CHECK(inferred(home + "/notes"));
  const Finished entered = shell("cd docs && beneath run -- true");
  CHECK_EXIT(entered, 125);
  CHECK_CONTAINS(entered.err, "could have made the link");
}

TEST_CASE_FIXTURE(Earlier, "a root within a configured one inherits what that forbids, and no grant") {
  mkdir("ws/.git");
  mkdir("ws/web/.git");
  write("ws/more.json", R"({"protect": "web/more"})");
  configure(cat(R"({"protect": "web/top", "roots": {")", root, R"(": {"read-only": true, "net": "all",
      "policy": "more.json", "unprotect": "**", "write": "~",
      "protect": ["web/keep", "api/keep", "**/*.pem", "{a,w*/b,web/{c,d}}/e"],
      "rules": [{"decision": "allow"}, {"decision": "ask", "tool": "bash", "target": "git push*"},
                {"decision": "deny", "action": "read", "target": "web/.env"}]}}})"));
  Settings inner = must(inferred(root + "/web"));
  std::ranges::sort(inner.policy.protect);
  CHECK(inner.policy.protect == Texts{"**/*.pem", "b/e", "keep", "more", "top", "web/top", "{c,d}/e"});
  CHECK(inner.policy.read_only);
  CHECK((!inner.policy.net_all && inner.policy.write.empty() && inner.policy.unprotect.empty()));
  REQUIRE(inner.rules.size() == 2);
  CHECK(inner.rules[0].target == "git push*");
  CHECK(inner.rules[1].target == root + "/web/.env");
  CHECK(!must(load_settings(must(resolve_workspace(root, root + "/web")), {}, {})).policy.read_only);

  configure(cat(R"({"roots": {")", root, R"(": {"protect": "web"}}})"));
  CHECK(must(inferred(root + "/web")).policy.protect == Texts{"**"});
}

TEST_CASE_FIXTURE(Earlier, "a checkout within another keeps the outer one's hooks pinned") {
  mkdir("ws/web/.git");
  write("ws/.git/config", "[core]\nhooksPath = web/.husky\n");
  write("home/.gitconfig", "[core]\nhooksPath = web/global\n");
  const Workspace inner = must(resolve_workspace(root + "/web", {}));
  const Spec compiled = must(compile_spec(inner, {}, ""));
  for (const char* name : {"/web/.husky", "/web/global"}) CHECK(std::ranges::count(compiled.names.pinned, root + name));
}

TEST_CASE_FIXTURE(Earlier, "only a run under the profile can leave a login to be shared") {
  const Texts codex{"--profile", "codex"};
  const std::string own = must(spec(codex)).home() + "/.codex/auth.json";
  const std::string shared = "home/.local/state/beneath/login.codex/auth.json";
  write(own, "left by a run that was killed");
  must(spec(codex));
  CHECK(read(shared) == "left by a run that was killed");

  must(spec());
  ::unlink(own.c_str());
  write(own, "planted");
  for (int run = 0; run < 2; ++run) must(spec(codex));
  CHECK(read(shared) == "left by a run that was killed");
}

TEST_CASE_FIXTURE(Earlier, "no alias with room for a credential is copied in") {
  write("home/.gitconfig", R"([alias]
a = -c http.extraHeader=\"Authorization: Bearer decoy\" push
b = \"-c\" x.y=decoy push
c = clone -c x.y=decoy
d = push -o decoy
e = send-email --smtp-pass decoy
lg = log --pretty=format:'%h %s'
pf = push --force-with-lease
)");
  const Spec compiled = must(spec());
  const std::string carried = std::ranges::find(compiled.seeds, ".config/git/config", &Seed::path)->content;
  CHECK(!contains(carried, "decoy"));
  for (const char* kept : {"log --pretty", "push --force"}) CHECK_CONTAINS(carried, kept);
}

}  // namespace
}  // namespace beneath::test
