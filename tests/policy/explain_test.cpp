#include "launcher/explain/explain.hpp"

#include <cstdio>
#include <thread>

#include "tests/policy/user.hpp"

namespace beneath::test {
namespace {

using Kind = Denial::Kind;

Outcome failed_with(std::vector<Denial> denials) { return {.status = 1, .denials = std::move(denials)}; }

TEST_CASE("each denial gets its rule and the flag that grants it") {
  const User user;
  const Spec spec = must(user.spec());
  user.mkdir("home/.npm/_logs");
  const struct {
    Kind kind;
    std::string target, ending;
  } cases[] = {
      {Kind::write, user.outside + "/a/b", "(outside the workspace); to allow it: --write " + user.outside},
      {Kind::metadata, user.home + "/.npm/_logs/x", "--write " + user.home + "/.npm/_logs"},
      {Kind::write, user.home + "/.m2/repo/x", "create it first; to allow it: --write " + user.home + "/.m2/repo"},
      {Kind::write, "/tmp/no-such-name.log", "use $TMPDIR, as mktemp does, in place of a fixed path"},
      {Kind::protected_name, user.root + "/a[1]/.git/config", "--unprotect 'a\\[1\\]/.git/config'"},
      {Kind::socket, "/run/user/1/agent sock", "--allow-socket '/run/user/1/agent sock'"},
      {Kind::socket, "@abstract", "(a socket of the host)"},
      {Kind::address, "127.0.0.1:5432", "--allow-port 5432"},
      {Kind::address, "127.0.0.53:53", "--allow-host NAME"},
      {Kind::host, "pypi.org:443",
       "--profile pypi has it, with the others that go with it; to allow it: --allow-host pypi.org"},
      {Kind::address, "192.0.2.1:443", "--allow-host 192.0.2.1:443"},
      {Kind::host, "a.example:443", "--allow-host a.example"},
      {Kind::host, "a.example:8443", "--allow-host a.example:8443"},
  };
  for (const auto& [kind, target, ending] : cases) {
    CHECK_CONTAINS(explain(failed_with({{kind, "open", target}}), spec), ending + "\n");
  }
}

TEST_CASE("no hint offers a credential store, the whole home or a way out") {
  const User user;
  const Spec spec = must(user.spec());
  user.symlink(user.home + "/.ssh", "out/keys");
  for (const char* directory : {".ssh", ".config/gh", ".cargo"}) user.mkdir(cat("home/", directory));
  std::vector<Denial> denials{{Kind::socket, "connect", "/run/docker.sock"}, {Kind::host, "connect", "169.254.0.1:80"}};
  for (const char* socket : {"/tmp/tmux-1000/default", "/run/user/1/emacs/server", "/tmp/.X11-unix/X0"}) {
    denials.push_back({Kind::socket, "connect", socket});
  }
  denials.push_back({Kind::address, "connect", "127.0.0.1:2375"});
  for (const char* path : {"/usr/local/bin/x", "/etc/cron.d/x"}) denials.push_back({Kind::write, "open", path});
  User::set("PATH", user.home + "/tools/bin");
  for (const char* path : {".vimrc", ".gitconfig", "tools/bin/git", ".config/nvim/init.lua", ".", "..",
                           ".ssh/known_hosts", ".aws/config", ".config", ".config/gh/hosts.yml", ".bashrc",
                           ".cargo/credentials.toml", ".config/beneath/config.json", "../out/keys/id"}) {
    denials.push_back({Kind::write, "open", normalize(join_path(user.home, path))});
  }
  for (const Denial& denial : denials) {
    const std::string text = explain(failed_with({denial}), spec);
    CHECK_CONTAINS(text, denial.target);
    CHECK_MESSAGE(!contains(text, " --"), text);
  }
}

TEST_CASE("an explanation is a few printable lines, without noise") {
  const User user;
  const Spec spec = must(user.spec());
  Outcome outcome = failed_with({{Kind::write, "mkdir", "/usr/lib/python3/__pycache__"},
                                 {Kind::socket, "connect", "/var/run/nscd/socket"},
                                 {Kind::write, "mkdir", user.top + "/_tmp_12_0a1b"}});
  CHECK(explain(outcome, spec).empty());
  for (int i = 0; i < 50; ++i) {
    outcome.denials.push_back({Kind::write, "open", cat(user.outside, "/\x1b[2J\n", i)});
    outcome.denials.push_back({Kind::host, "connect", cat('h', i, ".example:443")});
  }
  const std::string text = explain(outcome, spec);
  CHECK_CONTAINS(text, "\\x1b[2J\\x0a0 and 49 more");
  CHECK_CONTAINS(text, "and 46 more; --report");
  CHECK(split(text, '\n').size() == 6);

  outcome.status = 0;
  CHECK_CONTAINS(explain(outcome, spec), "--allow-host h0.example\n");
  std::erase_if(outcome.denials, [](const Denial& denial) { return denial.kind == Kind::host; });
  CHECK(explain(outcome, spec).empty());
  outcome.denials.push_back({Kind::protected_name, "open", user.root + "/.envrc", "direnv runs it"});
  CHECK(explain(outcome, spec) == "beneath: denied: change .envrc (direnv runs it); to allow it: --unprotect .envrc\n");
}

TEST_CASE("an agent without its profile is told of it, and Chromium of its flag") {
  const User user;
  const Spec spec = must(user.spec());
  CHECK_CONTAINS(explain(failed_with({}), spec, "/opt/bin/claude"), ": --profile claude\n");
  CHECK_CONTAINS(explain(failed_with({{Kind::host, "connect", "api.anthropic.com:443"}}), spec, "sh"),
                 "--profile claude");
  CHECK(explain(failed_with({}), must(user.spec({"--profile", "claude"})), "claude").empty());
  CHECK(explain(failed_with({}), spec, "npm").empty());
  CHECK_CONTAINS(explain(failed_with({}), spec, "chromium"), "--no-sandbox\n");
  CHECK(explain({}, spec, "chromium").empty());
}

TEST_CASE("a program that exists only outside gets a hint") {
  const User user;
  const Spec spec = must(user.spec());
  const Outcome missing{.end = Outcome::End::not_found};
  user.write("out/tool/bin/x", "", 0755);
  user.write("home/y", "", 0755);
  user.write("ws/script", "#!" + user.outside + "/tool/bin/x -e\n", 0755);
  CHECK_CONTAINS(explain(missing, spec, user.outside + "/tool/bin/x"), "--read " + user.outside + "/tool\n");
  CHECK_CONTAINS(explain(missing, spec, user.root + "/script"), "--read " + user.outside + "/tool\n");
  CHECK_CONTAINS(explain(missing, spec, user.home + "/y"), "--read " + user.home + "/y\n");
  CHECK(explain(missing, spec, "no-such-program").empty());
}

TEST_CASE("the report has every denial, and never claims to be complete") {
  const User user;
  const Outcome outcome =
      failed_with({{Kind::socket, "connect", "/run/nscd/socket"}, {Kind::write, "open", "/\xff\x1b"}});
  must(write_report(user.outside + "/r.json", outcome, must(user.spec())));
  for (const char* part : {R"("complete": false)", R"("exit_code": 1)", "/run/nscd/socket", R"("/\ufffd\u001b")"}) {
    CHECK_CONTAINS(user.read("out/r.json"), part);
  }
}

TEST_CASE("the report is not written through a link that the command planted") {
  const User user;
  const Spec spec = must(user.spec());
  user.write("out/r.json", "precious");
  user.symlink(user.outside + "/r.json", "ws/r.json");
  user.symlink(user.outside, "ws/logs");
  user.symlink(user.root + "/logs/r.json", "home/r.json");
  CHECK(write_report(user.root + "/r.json", {}, spec).has_value());
  CHECK_CONTAINS(user.read("ws/r.json"), "denials");
  CHECK(!write_report(user.root + "/logs/r.json", {}, spec));
  CHECK(!write_report(user.home + "/r.json", {}, spec));
  CHECK(user.read("out/r.json") == "precious");
}

TEST_CASE("the report follows the user's own link, but not to a hard link in the workspace") {
  const User user;
  user.write("out/precious", "precious");
  REQUIRE(::link((user.outside + "/precious").c_str(), (user.root + "/r.json").c_str()) == 0);
  user.symlink(user.root + "/r.json", "home/r.json");
  CHECK(write_report(user.home + "/r.json", {}, must(user.spec())).has_value());
  CHECK_CONTAINS(user.read("ws/r.json"), "denials");
  CHECK(user.read("out/precious") == "precious");
}

TEST_CASE("the report stays inside while its directory is swapped with a link") {
  const User user;
  const Spec spec = must(user.spec());
  user.write("out/r.json", "precious");
  user.mkdir("ws/logs");
  user.symlink(user.outside, "ws/other");
  const std::string logs = user.root + "/logs";
  const std::string other = user.root + "/other";
  const std::jthread swapper([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) ::renameat2(AT_FDCWD, logs.c_str(), AT_FDCWD, other.c_str(), RENAME_EXCHANGE);
  });
  for (int i = 0; i < 3000; ++i) std::ignore = write_report(logs + "/r.json", {}, spec);
  CHECK(user.read("out/r.json") == "precious");
}

}  // namespace
}  // namespace beneath::test
