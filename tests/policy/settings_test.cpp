#include "common/base/hash.hpp"
#include "launcher/policy/built_in_profiles.hpp"
#include "launcher/policy/keys.hpp"
#include "tests/policy/user.hpp"

namespace beneath::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using Cases = std::initializer_list<std::pair<std::string, std::string>>;

constexpr const char* kConfig = "home/.config/beneath/config.json";

TEST_CASE("flags take their values in either spelling, and the rest is kept in order") {
  const Texts args{"--read=/a", "x", "--read",    "b",  "--json", "--junit", "j",  "--timeout", "0.25", "--net",
                   "all",       "-", "--publish", "80", "--root", "r",       "--", "--write",   "y"};
  const std::string_view own[] = {"--json", "--junit="};
  const PolicyFlags flags = must(parse_policy_flags(args, own));
  CHECK(flags.policy.read == Texts{"/a", join_path(must(real_path(".")), "b")});
  CHECK(flags.policy.timeout == 250ms);
  CHECK(flags.policy.net_all);
  CHECK(flags.policy.publish == std::vector<std::uint16_t>{80});
  CHECK(flags.root == "r");
  CHECK(flags.rest == Texts{"x", "--json", "--junit=j", "-", "--write", "y"});
  CHECK(must(parse_policy_flags(Texts{"--read-only", "ls", "--all"}, {}, true)).rest == Texts{"ls", "--all"});
}

TEST_CASE("a bad flag is named, with the likely intent") {
  for (const auto& [line, message] : Cases{
           {"--alow-host x", "did you mean '--allow-host'?"},
           {"--readonly", "did you mean '--read-only'?"},
           {"--frobnicate", "the choices are --root"},
           {"--write", "--write needs a value"},
           {"--write -- ls", "--write needs a value"},
           {"--write=", "--write: the value is empty"},
           {"--read-only=no", "takes no value"},
           {"--publish 65536", "not a port"},
           {"--allow-port 0", "not a port"},
           {"--timeout 5m", "not a number of seconds"},
           {"--timeout nan", "not a number of seconds"},
           {"--timeout=-1", "not a number of seconds"},
           {"--net host", "the only value is 'all'"},
           {"--waive protected_names", "did you mean 'protected-names'?"},
           {"--protect /etc/x", "a glob from the root"},
           {"--env =x", "not the name"},
           {"--allow-host https://x.example/", "--allow-host: "},
           {"--root a --root b", "only one"},
       }) {
    const auto words = split(line, ' ');
    CHECK_CONTAINS(error_of(parse_policy_flags(Texts(words.begin(), words.end()))), message);
  }
}

TEST_CASE("the help and the manual cover every key") {
  const std::string manual = must(read_file(AT_FDCWD, BENEATH_SOURCE_DIR "/docs/policy.md", 1 << 20));
  for (const policy::Key& key : policy::keys()) {
    CHECK_CONTAINS(policy_flags_help(), cat("--", key.name, ' ', key.value));
    CHECK(contains(manual, cat("| `--", key.name)));
  }
}

TEST_CASE("the config, its section for this root, a policy file and the flags add up") {
  const User user;
  user.symlink(user.root, "home/link");
  user.write("ws/team.json", R"({"protect": "Makefile", "rules": [{"decision": "ask"}]})");
  user.write("out/p.json", R"({"read": ["vendor"], "timeout": 2})");
  user.write(kConfig, R"({
    "read": ["~/a"], "timeout": 1, "read-only": true, "rules": [{"decision": "deny", "tool": "bash"}],
    "roots": {"~/link": {"allow-port": [81, "82"], "read-only": false, "policy": "team.json"},
              "/elsewhere": {"net": "all", "policy": "missing.json"}}})");
  const Settings settings = must(user.settings({"--policy", user.outside + "/p.json", "--read", "/c"}));
  CHECK(settings.policy.read == Texts{user.home + "/a", user.root + "/vendor", "/c"});
  CHECK(settings.policy.allow_port == std::vector<std::uint16_t>{81, 82});
  CHECK(settings.policy.protect == Texts{"Makefile"});
  CHECK(settings.policy.timeout == 2s);
  CHECK(!settings.policy.net_all);
  CHECK(!settings.policy.read_only);
  REQUIRE(settings.rules.size() == 2);
  CHECK(settings.rules[0].decision == Decision::ask);
  CHECK(settings.rules[1].tool == "bash");
  CHECK(must(user.settings({"--timeout", "1.5"})).policy.timeout == 1500ms);
}

TEST_CASE("a link in one configured root does not lend a section to another root") {
  const User user;
  user.symlink(user.root, "out/sub");
  user.write(kConfig, cat(R"({"roots": {")", user.outside, R"(": {}, ")", user.outside, R"(/sub": {"net": "all"}}})"));
  CHECK(!must(user.settings()).policy.net_all);
}

TEST_CASE("a file with a BOM, CRLF and comments reads like a clean one") {
  const User user;
  user.write(kConfig, "\xef\xbb\xbf// mine\r\n{\r\n  /* hosts */ \"allow-host\": [\"a.example\"] // one\r\n}\r\n");
  CHECK(must(user.settings()).policy.allow_host == Texts{"a.example"});
  for (const char* blank : {"", "\xef\xbb\xbf\r\n", "// {\"read\": [\"/a\"]}\n"}) {
    user.write(kConfig, blank);
    CHECK(error_of(user.settings()) == "no error");
  }
}

TEST_CASE("a mistake in a file names the file, the key and the likely intent") {
  const User user;
  for (const auto& [text, message] : Cases{
           {R"({"allow_host": []})", R"(unknown key "allow_host"; did you mean 'allow-host'?)"},
           {R"({"readOnly": true})", "did you mean 'read-only'?"},
           {R"({"roots": {"/other": {"protcet": []}}})", R"("/other": unknown key "protcet"; did you mean 'protect'?)"},
           {R"({"roots": {"project": {}}})", "must start with /"},
           {R"({"protect": ["a"], "protect": ["b"]})", R"("protect" is there twice)"},
           {R"({"read-only": "true"})", R"("read-only": expected true or false)"},
           {R"({"read": [1]})", R"("read": expected a string, not number)"},
           {R"({"read": "a\u0000b"})", "NUL"},
           {R"({"timeout": [1]})", "one value"},
           {R"({"publish": 1.5})", "not a port"},
           {R"({"read": ["a",]})", "comma after the last item"},
           {R"({"read": ["a"],})", "comma after the last item"},
           {R"({"read": ["a"])", "line 1"},
           {"[", "line 1"},
           {"[]", "expected an object"},
           {R"({"login": "x"})", "unknown key"},
           {R"({"rules": [{"decision": "alow"}]})",
            R"(rule 1: "decision": 'alow' is not known; did you mean 'allow'?)"},
           {R"({"rules": [{"decision": "allow", "targte": "x"}]})", "did you mean 'target'?"},
           {R"({"rules": [{"tool": "bash"}]})", R"(needs a "decision")"},
           {"\xff\xfe{\0}\0"s, "UTF-16"},
           {std::string(100000, '['), "nested too deeply"},
           {std::string(2 << 20, ' '), "limit"},
       }) {
    user.write(kConfig, text);
    CHECK_CONTAINS(error_of(user.settings()), message);
    CHECK_CONTAINS(error_of(user.settings()), "config.json: ");
  }
}

TEST_CASE("a config that is a dangling link is an error, and not an empty policy") {
  const User user;
  user.symlink("/no/such/file", kConfig);
  CHECK_CONTAINS(error_of(user.settings()), "config.json: No such file");
}

TEST_CASE("a policy from a library's caller is checked like flags") {
  const User user;
  CHECK_CONTAINS(error_of(load_settings(user.workspace(), {.waive = {"file"}}, {})), "did you mean 'files'?");
}

TEST_CASE("every file in profiles/ is built in and compiles") {
  const User user;
  const Fd directory = must(open_at(AT_FDCWD, BENEATH_SOURCE_DIR "/profiles", O_RDONLY));
  const auto files = must(list_directory(directory.get()));
  CHECK(files.size() == std::size(policy::kBuiltInProfiles));
  for (const DirEntry& file : files) {
    CHECK(!must(user.spec({"--profile", file.name.substr(0, file.name.rfind('.'))})).allow_host.empty());
  }
}

TEST_CASE("profiles combine, include each other, and yield to the user's own values") {
  const User user;
  user.write("home/.config/beneath/profiles/mine.json", R"({"profile": ["mine", "pypi"], "env": ["A=1", "B=1"]})");
  const Spec spec = must(user.spec({"--env", "B=2", "--profile", "mine", "--profile", "npm"}));
  for (const char* host : {"pypi.org", "registry.npmjs.org"}) CHECK(std::ranges::count(spec.allow_host, host) == 1);
  for (const char* setting : {"A=1", "B=2"}) CHECK(std::ranges::count(spec.env, setting) == 1);
  CHECK(std::ranges::count(spec.env, "B=1") == 0);
  CHECK_CONTAINS(error_of(user.settings({"--profile", "cluade"})), "did you mean 'claude'?");
  CHECK_CONTAINS(error_of(user.settings({"--profile", "mien"})), "did you mean 'mine'?");

  user.write("home/.config/beneath/profiles/mine.json", R"({"files": {"../x": ""}})");
  CHECK_CONTAINS(error_of(user.settings({"--profile", "mine"})), "a plain path from the private home");
}

TEST_CASE("each root has its own state directory") {
  const User user;
  CHECK(ascii_lower(must(state_directory("/w/Repo"))) != ascii_lower(must(state_directory("/w/repo"))));
  CHECK(must(state_directory("/w/a b")).starts_with(user.home + "/.local/state/beneath/a_b-"));
  User::set("XDG_STATE_HOME", "relative");
  CHECK(must(state_directory("/w")).starts_with(user.home));
  User::set("XDG_STATE_HOME", user.outside);
  CHECK(must(state_directory("/w")).starts_with(user.outside + "/beneath/"));
  CHECK(!user.exists("out/beneath"));
}

TEST_CASE("SHA-256 agrees with sha256sum") {
  const Scratch scratch;
  for (const std::size_t length : {0, 3, 55, 56, 64, 200}) {
    const std::string text(length, '\xe9');
    CHECK(sha256_hex(text) == scratch.run({"sha256sum"}, text).out.substr(0, 64));
  }
}

}  // namespace
}  // namespace beneath::test
