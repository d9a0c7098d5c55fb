#include "common/base/links.hpp"
#include "tests/policy/user.hpp"

namespace beneath::test {
namespace {

bool opens(const Spec& spec, const std::string& path) {
  return std::ranges::any_of(spec.grants, [&](const Grant& grant) {
    return grant.access != Access::name_only && is_within(trace_links(grant.path).end, path);
  });
}

// Makes each file, from the home, and checks on which side of the view it falls.
void check_view(const User& user, std::string_view path, std::string_view open, std::string_view closed,
                const Texts& flags = {}) {
  for (const std::string_view files : {open, closed}) {
    for (const std::string_view file : split(files, ' ')) {
      if (!user.exists(cat("home/", file))) user.write(cat("home/", file), "", 0755);
    }
  }
  std::string entries = "/usr/bin";
  for (const std::string_view entry : split(path, ' ')) entries += cat(':', normalize(join_path(user.home, entry)));
  User::set("PATH", entries);
  const Spec spec = must(user.spec(flags));
  for (const std::string_view files : {open, closed}) {
    for (const std::string_view file : split(files, ' ')) {
      INFO(file);
      CHECK(opens(spec, normalize(join_path(user.home, file))) == (files == open));
    }
  }
}

bool has(const Texts& list, const std::string& item) { return std::ranges::count(list, item) > 0; }

std::string seed(const Spec& spec, const std::string& path) {
  const auto found = std::ranges::find(spec.seeds, path, &Seed::path);
  return found == spec.seeds.end() ? "no seed" : found->content;
}

TEST_CASE("the default view has the system, and nothing that only root may read") {
  const User user;
  const Spec spec = must(user.spec());
  for (const char* path : {"/usr/bin/env", "/etc/passwd", "/sys/devices/system/cpu"}) CHECK(opens(spec, path));
  for (const char* path : {"/run/x", "/var/log/x", "/tmp/x", "/home/x"}) CHECK(!opens(spec, path));
  for (const char* path :
       {"/etc/shadow", "/etc/passwd-", "/etc/ssl/private/k", "/etc/ssh/ssh_host_rsa_key", "/opt/x"}) {
    CHECK(opens(spec, path) == (::geteuid() != 0));
  }
  CHECK(spec.departures.empty());
  CHECK(!user.exists("home/.local"));
}

TEST_CASE("a home within a system directory stays closed") {
  const User user;
  User::set("HOME", "/usr/share/doc");
  User::set("XDG_STATE_HOME", user.home);
  const Spec spec = must(user.spec());
  CHECK(!opens(spec, "/usr/share/doc/x"));
  for (const char* path : {"/usr/bin/env", "/usr/share/dpkg/x"}) CHECK(opens(spec, path));
}

TEST_CASE("toolchains on PATH open without their credentials") {
  const User user;
  SUBCASE("rustup") {
    check_view(user, ".cargo/bin", ".cargo/bin/cargo .rustup/settings.toml .rustup/toolchains/a/bin/rustc",
               ".cargo/credentials.toml .cargo/registry/x");
    CHECK(has(must(user.spec()).env, "RUSTUP_HOME=" + user.home + "/.rustup"));
  }
  SUBCASE("nvm") { check_view(user, ".nvm/v/bin", ".nvm/v/bin/node .nvm/v/lib/node_modules/x", ".nvm/v/etc/npmrc"); }
  SUBCASE("pyenv") { check_view(user, ".pyenv/shims", ".pyenv/shims/python .pyenv/versions/3/lib/os.py", ".pypirc"); }
  SUBCASE("volta") { check_view(user, ".volta/bin", ".volta/bin/node .volta/tools/image/x", ".volta/hooks.json"); }
  SUBCASE("conda") {
    check_view(user, "c/bin", "c/bin/python c/lib/x c/ssl/cert.pem", "c/.condarc c/conda-meta/state c/pkgs/urls.txt");
  }
  SUBCASE("a GOPATH") { check_view(user, "go/bin", "go/bin/gopls", "go/src/private/main.go go/pkg/mod/x"); }
  SUBCASE("Go") { check_view(user, "sdk/go/bin", "sdk/go/bin/go sdk/go/go.env sdk/go/src/fmt/print.go", "sdk/x"); }
  SUBCASE("sdkman") {
    user.symlink("3", "home/.sdkman/maven/current");
    user.write("home/.sdkman/maven/3/conf/settings.xml", "<!-- <password>example</password> -->");
    check_view(user, ".sdkman/maven/current/bin",
               ".sdkman/maven/3/bin/mvn .sdkman/maven/3/boot/x .sdkman/maven/3/conf/logging/x "
               ".sdkman/maven/3/conf/settings.xml",
               ".sdkman/etc/config");
    user.write("home/.sdkman/maven/3/conf/settings.xml", "<!-- --><password>real</password>");
    CHECK(!opens(must(user.spec()), user.home + "/.sdkman/maven/3/conf/settings.xml"));
  }
  SUBCASE("~/.local/bin") {
    user.symlink("../share/tool/versions/1", "home/.local/bin/tool");
    user.symlink("../../.ssh/id_rsa", "home/.local/bin/key");
    user.symlink("../..", "home/.local/bin/home");
    check_view(user, ".local/bin", ".local/bin/x .local/share/pipx/venvs/a/lib/x .local/share/tool/versions/1",
               ".local/share/keyrings/k .local/share/tool/token .local/state/x .ssh/id_rsa notes");
  }
  SUBCASE("a PATH given by flag") {
    check_view(user, "a/bin", "b/bin/x", "a/bin/x", {"--env", "PATH=" + user.home + "/b/bin"});
  }
  SUBCASE("~/bin") { check_view(user, "bin", "bin/x", "lib/x share/x"); }
  SUBCASE("the home itself") { check_view(user, ". .. .local .ssh .config", "", "notes .local/x .ssh/k .config/x"); }
}

TEST_CASE("nothing that a sandbox could have written chooses what opens") {
  const User user;
  SUBCASE("a PATH entry through the workspace") {
    user.symlink(user.home + "/private", "ws/bin");
    check_view(user, "../ws/bin", "", "private/x");
  }
  SUBCASE("a link from outside that leads through the workspace") {
    user.symlink(user.root + "/tool", "home/bin/tool");
    user.symlink(user.home + "/private/bin/x", "ws/tool");
    check_view(user, "bin", "", "private/bin/x");
  }
  SUBCASE("a virtual environment in the workspace") {
    user.write("ws/.venv/pyvenv.cfg", "");
    user.symlink(user.home + "/private/bin/python", "ws/.venv/bin/python");
    check_view(user, "../ws/.venv/bin", "", "private/bin/python");
  }
  SUBCASE("a write grant") {
    user.symlink(user.home + "/private/x", "out/bin/x");
    check_view(user, "../out/bin", "private/x", "");
    check_view(user, "../out/bin", "", "private/x", {"--write", user.outside});
  }
  SUBCASE("any workspace's private home") {
    user.symlink(user.home + "/private/x", "home/.local/state/beneath/other/home/bin/x");
    check_view(user, ".local/state/beneath/other/home/bin", "", "private/x");
  }
  SUBCASE("a grant whose path has become a link") {
    user.symlink(user.home, "ws/cache");
    for (const char* flag : {"--read", "--write", "--allow-socket"}) {
      CHECK_CONTAINS(error_of(user.spec({flag, user.root + "/cache"})), "could have made the link");
    }
  }
}

TEST_CASE("the environment is an allowlist") {
  const User user;
  const Texts closed{"GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "LD_PRELOAD", "SSH_AUTH_SOCK", "LC_SECRET", "CARGO_HOME"};
  for (const std::string& name : closed) User::set(name, "/decoy");
  User::set("LANG", "C");
  User::set("HTTPS_PROXY", "http://user:decoy@proxy");
  User::set("MINE", "a=b");
  Spec spec = must(user.spec({"--net", "all", "--env", "MINE", "--env", "UNSET", "--env", "LANG=x"}));
  CHECK(std::erase(spec.env, "TAR_OPTIONS=--no-same-owner") == (::geteuid() == 0 ? 1 : 0));
  CHECK(spec.env == Texts{"PATH=/usr/bin:/bin", "MINE=a=b", "LANG=x"});
  CHECK(has(must(user.spec({"--allow-socket", "/decoy"})).env, "SSH_AUTH_SOCK=/decoy"));
}

TEST_CASE("flags that narrow or widen are departures, and a grant must exist") {
  const User user;
  CHECK(must(user.spec({"--read-only", "--timeout", "1", "--protect", "*.x", "--net", "all"})).departures ==
        Texts{"--read-only", "--protect '*.x'", "--net all"});
  CHECK_CONTAINS(error_of(user.spec({"--write", user.outside + "/no"})), "/no: No such file");
}

TEST_CASE("a symlinked spelling of the root is kept by name") {
  const User user;
  user.symlink(user.root, "out/link");
  User::set("PWD", user.outside + "/link");
  const Spec spec = must(user.spec());
  const auto grant = std::ranges::find(spec.grants, user.outside + "/link", &Grant::path);
  REQUIRE(grant != spec.grants.end());
  CHECK(grant->access == Access::name_only);
}

TEST_CASE("as uid 0 on another user's root, that user and a state directory within its reach are chosen") {
  for (const auto owner : users()) {
    const User user({"full", owner});
    const Spec spec = must(user.spec());
    CHECK(spec.become == owner.has_value());
    CHECK(spec.uid == owner.value_or(0));
    CHECK(is_within(user.home, spec.state_dir) == !owner);
  }
}

TEST_CASE("git's identity is the one that git itself would use, and no credential comes along") {
  const User user;
  user.init_repository();
  CHECK_EXIT(user.shell("git remote add origin https://host.example/team/x"), 0);
  user.write("home/other", "[user]\nemail = \"other \\\"q\\\" \\\\ #@example.com\"\n");
  for (const std::string& condition :
       Texts{"gitdir:" + user.root + "/", "gitdir:ws/", "gitdir:WS/", "gitdir/i:WS/", "gitdir:~/", "gitdir:ws",
             "gitdir:**/ws/.git", "gitdir:./", "onbranch:ma*", "onbranch:dev", "unknown:x",
             "hasconfig:remote.*.url:https://host.example/**", "hasconfig:remote.*.url:https://host.example/*"}) {
    INFO(condition);
    user.write("home/.gitconfig",
               cat("[user]\nemail = first@example.com\n[includeIf \"", condition,
                   "\"]\npath = other\n[http]\nextraHeader = decoy\n[credential]\nhelper = decoy\n"
                   "[url \"https://decoy@h/\"]\ninsteadOf = x\n[alias]\nx = !curl decoy\nst = status\n"));
    const std::string carried = seed(must(user.spec()), ".config/git/config");
    user.write("out/carried", carried);
    CHECK(user.shell("git config -f $OUT/carried user.email").out == user.shell("git config user.email").out);
    CHECK(user.shell("git config -f $OUT/carried alias.st").out == "status\n");
    CHECK(!contains(carried, "decoy"));
  }
}

TEST_CASE("what the user's git runs or reads from the workspace is pinned, as are Beneath's own files") {
  const User user;
  user.symlink(user.root + "/gitconfig", "home/.gitconfig");
  user.write("ws/gitconfig", "[includeIf \"onbranch:x\"]\npath = ../ws/more\n[core]\nexcludesFile = ~/secret\n");
  user.write("ws/more", "[core]\nhooksPath = .hooks\n");
  user.write("ws/policy.json", "{}");
  user.write("home/secret", "decoy");
  user.write("home/.config/git/ignore", "*.o\n");
  User::set("XDG_STATE_HOME", user.root + "/state");
  const Spec spec = must(user.spec({"--policy", user.root + "/policy.json"}));
  for (const char* name : {"gitconfig", "more", "policy.json", "state/beneath"}) {
    INFO(name);
    CHECK(has(spec.names.pinned, join_path(user.root, name)));
  }
  CHECK(std::ranges::count(spec.names.named_outside, ".hooks", &NamedFile::path) == 1);
  CHECK(global_git_ignore(spec) == "*.o\n");
}

TEST_CASE("git config includes that go round in a circle are refused") {
  const User user;
  user.write("home/.gitconfig", "[include]\npath = .gitconfig\n");
  CHECK_CONTAINS(error_of(user.spec()), "circle");
}

TEST_CASE("a profile opens its agent's installation, and not the agent's unsandboxed state") {
  const User user;
  user.symlink("../@openai/codex/bin/codex.js", "home/tools/node_modules/.bin/codex");
  check_view(user, "tools/node_modules/.bin",
             "tools/node_modules/@openai/codex/bin/codex.js tools/node_modules/@openai/codex-linux/codex "
             ".claude/local/claude",
             "tools/.npmrc .codex/auth.json .claude/.credentials.json", {"--profile", "codex", "--profile", "claude"});
}

}  // namespace
}  // namespace beneath::test
