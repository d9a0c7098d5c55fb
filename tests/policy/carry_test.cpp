#include "launcher/policy/carry/document.hpp"
#include "launcher/policy/carry/entries.hpp"
#include "launcher/policy/carry/scrub.hpp"
#include "tests/policy/user.hpp"

namespace beneath::test {
namespace {

using carry::scrub;
using carry::Text;

struct Carried : User {
  std::string copy(const std::string& path, const Texts& flags = {}) const {
    const Spec compiled = must(spec(flags));
    CHECK(!contains(wire::encode(compiled), "DECOY"));
    const auto found = std::ranges::find(compiled.seeds, path, &Seed::path);
    return found == compiled.seeds.end() ? "no copy" : found->content;
  }
  std::string notes(const Texts& flags = {}) const { return take_notes(must(spec(flags))); }

  const Texts claude{"--profile", "claude"};
};

TEST_CASE("every built-in rule is well formed") {
  for (const carry::Entry& entry : carry::kEntries) {
    INFO(entry.places);
    CHECK(error_of(carry::Rule::parse(entry.rule)) == "no error");
  }
}

TEST_CASE("a setting loses whatever has the place or the shape of a credential") {
  const std::pair<const char*, const char*> cases[] = {
      {"https://me:DECOY@host/a", "https://host/a"},
      {"https://DECOY@host/a", "https://host/a"},
      {"https://me:DE/CO@Y@host/a", "https://host/a"},
      {"https://a:8080,https://me:DECOY@b|direct", "https://a:8080,https://b|direct"},
      {"postgresql://me:DECOY@db/x", "postgresql://db/x"},
      {"https://host/mcp?k=DECOY&debug=true&DECOY", "https://host/mcp?k=REMOVED&debug=true&REMOVED"},
      {"https://host/a1B2c3D4e5F6g7H8/npm/", "https://host/REMOVED/npm/"},
      {"https://host/0b1c2d3e-1111-2222-3333-444455556666/sse", "https://host/REMOVED/sse"},
      {"curl -H 'Authorization: Bearer DECOY' x", "curl -H 'Authorization: Bearer REMOVED' x"},
      {"curl -u me:DECOY x", "curl -u REMOVED x"},
      {"DB_PASSWORD=DECOY run --api-key DECOY --token=\"DE COY\"",
       "DB_PASSWORD=REMOVED run --api-key REMOVED --token=\"REMOVED\""},
      {"-Dhttp.proxyPassword=DECOY -Xmx2g", "-Dhttp.proxyPassword=REMOVED -Xmx2g"},
      {"notify ghp_DECOYDECOYDECOYDECOY", "notify REMOVED"},
  };
  for (const auto& [text, clean] : cases) CHECK(scrub(text, Text::setting) == clean);
  for (const char* text : {"Read(./secrets/**)", "Read(~/.aws/credentials)", "Bash(gh auth token:*)", "Read(**/*.key)",
                           "sort -u file", "ssh://git@host:22/x", "https://host/@scope/x", "https://${TOKEN}@host/",
                           "--token $TOKEN", "WebFetch(domain:a.b)", "claude-sonnet-4-5-20250929",
                           "/nix/store/0c7c9a1b2c3d4e5f6g7h8i9j0k1l2m3n-jq/bin/jq", "mcp__github__createPullRequest"}) {
    CHECK(scrub(text, Text::setting) == text);
  }
}

TEST_CASE("prose and scripts lose literal credentials and nothing else") {
  for (const char* text : {"let g:api_token = 'DECOYS'", "password \"DECOYS\"", "export GH_TOKEN=DECOYDECOY",
                           "The token: DECOY-abc", "Use sk-ant-DECOY0123456789abcdef.", "see https://me:DECOY@host",
                           "-----BEGIN OPENSSH PRIVATE KEY-----\nDECOY\n-----END OPENSSH PRIVATE KEY-----\n"}) {
    CHECK_MESSAGE(!contains(scrub(text, Text::prose), "DECOY"), text);
  }
  for (const char* text :
       {"token = read_token(path)", "if (password == \"hunter22\")", "Password: required for login",
        "key = \"user_name\"", "API_KEY=$OTHER", "token = self.access_token", "https://host/?q=x",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b", "headers = {\"Authorization\": f\"Bearer {x}\"}"}) {
    CHECK(scrub(text, Text::prose) == text);
  }
}

TEST_CASE("URLs and assignments in free text lose what a setting would") {
  for (const char* text :
       {"curl https://hooks.slack.com/services/T0123/B0123/DECOYa1B2c3D4e5F6g7H8i9J",
        "curl \"https://api.telegram.org/bot123456789:AADECOYabc-defghijklm_nopqrstuvwxyz/send\"",
        "curl 'https://host/v1?q=x&key=DECOY'", "API_TOKEN=\"${API_TOKEN:-DECOYS}\"", "API_TOKEN=${A:-${B:-DECOYS}}",
        ": \"${API_TOKEN:=DECOYS}\"", "GITLAB_PAT=DECOYS", "HOOK=DECOYa1B2c3D4e5F6g7H8i9J",
        "key = 'DECOYa1B2c3D4e5F6g7H8i9J'", "DSN=\"root:DECOY@tcp(db)/app\""}) {
    CHECK_MESSAGE(!contains(scrub(text, Text::prose), "DECOY"), std::string(text));
  }
  for (const char* text :
       {"[fix](https://github.com/a/b/commit/3f786850e387550fdab836ed7e6dc881de23001b)",
        "https://github.com/a/b/blob/3f786850e387550fdab836ed7e6dc881de23001b/a.c#L1-L2",
        "https://host/docs?page=2&lang=en#api-key", "curl \"https://host/?key=$KEY\"", "API_TOKEN=\"${API_TOKEN:-}\"",
        ": \"${API_TOKEN:?missing}\"", "SSH_KEY=${SSH_KEY:-~/.ssh/id}", "MODE=${MODE:-release}", "FILE_PAT='*.py'",
        "BASE=3f786850e387550fdab836ed7e6dc881de23001b", "MD5=9e107d9d372bb6826bd81d3542a419d6",
        "EVP_PKEY = evp_pkey_st", "GROUP_PAT = 'fr.comp.*'", "at = '2014-04-19T13:21:13+00:00'",
        "f = utf8ToBase64String2Hex(x)", "<a href=\"mailto:me@host\">", "git clone https://$user:$pass@host/a"}) {
    CHECK(scrub(text, Text::prose) == text);
  }
}

TEST_CASE_FIXTURE(Carried, "a server's arguments lose their credentials whole") {
  const auto carried = [&](const std::string& args) {
    write("home/.claude.json", cat(R"({"mcpServers": {"a": {"args": [)", args, "]}}}"));
    return must(carry::parse_json(copy(".claude/.claude.json", claude))).find("mcpServers")->children.at(0);
  };
  const auto is_carried_as = [&](const std::string& args, const std::string& clean) {
    INFO(args);
    CHECK(carry::write_json(carried(args)) ==
          carry::write_json(must(carry::parse_json(cat("{\"args\": [", clean, "]}")))));
  };
  is_carried_as(R"("nats://ghp_DECOYDECOYDECOYDECOY@h", "postgres://u:$DECOYpw@h")", R"("nats://h", "postgres://h")");
  is_carried_as(R"x("root:DECOY@tcp(db)/app", "jdbc:oracle:thin:scott/DECOY@db:1521/x")x",
                R"x("root:REMOVED@tcp(db)/app", "jdbc:oracle:thin:REMOVED@db:1521/x")x");
  is_carried_as(R"("-pDECOY", "--password=a&DECOY")", R"("-pREMOVED", "--password=REMOVED")");
  for (const char* secret : {"\"*DECOY\"", "\"ab&DECOY\"", "\"a DECOY\"", "\"${A:-DECOY}\"", "123456"}) {
    is_carried_as(cat("\"--password\", ", secret), R"("--password", "REMOVED")");
  }
  const char* harmless = R"("nats://me@h", "postgres://u:${PW}@h", "npm:a@1.2", "a:1@sha256:ab", "git@host:a/b", "-p",
      "80:80", "-p8080:80", "-port", 80, "--password", "${PW}", "--no-auth", "--verbose", "jdbc:oracle:thin:@db")";
  is_carried_as(harmless, harmless);
}

TEST_CASE_FIXTURE(Carried, "a key of npm's that starts with two slashes is a URL") {
  write("home/.npmrc", "//npm.corp/DECOYa1B2c3D4e5F6g7/me/:always-auth=true\n//npm.corp:81/@me/:always-auth=true\n");
  CHECK(copy(".npmrc") == "//npm.corp/REMOVED/me/:always-auth=true\n//npm.corp:81/@me/:always-auth=true\n");
}

TEST_CASE_FIXTURE(Carried, "a link above the root is followed only to a file of its own name, outside the stores") {
  for (const char* file : {"home/.netrc", "home/notes", "home/.aws/.prettierrc"}) write(file, "DECOY\n");
  symlink(home + "/.netrc", ".nvmrc");
  symlink(home + "/notes", ".editorconfig");
  symlink(home + "/.aws/.prettierrc", ".prettierrc");
  for (const char* name : {"node-version", "dot_python-version"}) write(cat("home/dotfiles/", name), "3\n");
  symlink(home + "/dotfiles/node-version", ".node-version");
  symlink(home + "/dotfiles/dot_python-version", ".python-version");
  const Spec compiled = must(spec());
  CHECK(!contains(wire::encode(compiled), "DECOY"));
  CHECK(compiled.stand_ins.size() == 3);
  const auto opens = [&](const char* path) { return std::ranges::count(compiled.grants, home + path, &Grant::path); };
  CHECK(opens("/notes") == 0);
  CHECK(opens("/dotfiles/node-version") == 1);
  CHECK(opens("/dotfiles/dot_python-version") == 1);
  CHECK_CONTAINS(notes(), ".nvmrc is not carried over: it is a link to where credentials are kept");
  CHECK_CONTAINS(notes(), ".editorconfig is not carried over: it is a link to a file of another name");
}

TEST_CASE_FIXTURE(Carried, "a skill's files are judged by both their names, and its data as settings") {
  const std::string skill = ".claude/skills/a/";
  for (const char* file : {"home/.claude/skills/a/.env.development.local", "home/other/.env"}) write(file, "A=DECOY\n");
  write("home/other/notes", "shared");
  symlink(home + "/other/.env", "home/" + skill + "config");
  symlink(home + "/other/.env", "home/.claude/linked.md");
  symlink(home + "/other/notes", "home/" + skill + "notes");
  write("home/" + skill + "state.json", R"({"cookies": [{"name": "sid", "value": "DECOY", "domain": "a.example"}],
      "origins": [{"localStorage": [{"name": "session", "value": "DECOY"}]}]})");
  write("home/" + skill + "db.yml", "pass: DECOY\n");
  write("home/" + skill + "db.ini", "pass = DECOY\n");
  const std::string harmless = R"({"fields": [{"name": "size",   "value": "large"}], "password": {"type": "string"}})";
  write("home/" + skill + "form.json", harmless);
  CHECK(copy(skill + "config", claude) == "no copy");
  CHECK(copy(skill + "notes", claude) == "shared");
  CHECK(copy(skill + "form.json", claude) == harmless);
  CHECK_CONTAINS(copy(skill + "state.json", claude), "a.example");
  CHECK_CONTAINS(notes(claude), "a credential in ~/.claude/skills/a/state.json");
}

TEST_CASE_FIXTURE(Carried, "only plain paths in the list of earlier copies are removed") {
  std::string list;
  for (const char* path : {"d/../f", "/f", ".", "..", "d//f", "d/", "d/old"}) list.append(path).append(1, '\0');
  write(must(spec()).home() + "/.beneath/carried.tools", list);
  Texts removed;
  const Spec compiled = must(spec());
  for (const Seed& seed : compiled.seeds) {
    if (seed.kind == Seed::Kind::absent) removed.push_back(seed.path);
  }
  CHECK(std::ranges::count(removed, "d/old") == 1);
  for (const std::string& path : removed) CHECK((!contains(list, path) || path == "d/old"));
}

TEST_CASE_FIXTURE(Carried, "what does not fit in one line is named at the next run") {
  std::string settings;
  for (int i = 1; i <= 42; ++i) settings += cat("novel", i, "=x\n");
  write("home/.npmrc", settings);
  CHECK_CONTAINS(notes(), "novel40 and 2 more\n");
  CHECK(notes() == "beneath: not carried over from ~/.npmrc: novel41, novel42\n");
  CHECK(notes().empty());
}

TEST_CASE("each format reads what it wrote, and a file as Windows saves it") {
  const std::pair<const char*, std::string> cases[] = {
      {"json", "// c\n{\"b\": [1, 2.50, null, \"\\u00e9\\t\\\"//\",], \"a\": {},}\n"},
      {"toml", "# c\nx = 1.0\nl = [{a = 1}, 'b']\nd = 2020-01-02T03:04:05Z\n[t.\"a.b\"]\ns = \"\"\"\n1\n2\"\"\"\n"},
      {"yaml", "# c\na: &x\n  b: [1, 'true', true]\nc:\n  <<: *x\n  d:\n    - e: f\n"},
      {"xml", "<?xml version=\"1.0\"?>\n<!-- c -->\n<a><b>1 &lt; 2</b>\n<b><![CDATA[&]]></b><c/></a>\n"},
      {"ini", "; c\na = b ; c\n[s]\n  k[] = \"v ; w\"\n"},
      {"python-ini", "# c\n[s]\na: b\n  c\nd = e\n"},
      {"properties", "! c\na b\\\n  c\nu=http\\://h\n"},
      {"words", "# c\nHost a b\n  Port=22\n\"a b\" \"c\"\n"},
  };
  for (const auto& [name, text] : cases) {
    INFO(std::string(name));
    const carry::Format& format = *carry::find_format(name);
    const carry::Node tree = must(carry::parse(format, text));
    CHECK(!tree.children.empty());
    CHECK(must(carry::parse(format, format.write(tree))) == tree);
    std::string saved = "\xef\xbb\xbf";
    for (const char c : text) saved += c == '\n' ? "\r\n" : cat(c);
    CHECK(must(carry::parse(format, saved)) == tree);
  }
}

TEST_CASE("a file that is too deep or too large is refused") {
  const auto refusal = [](const char* name, const std::string& text) {
    return error_of(carry::parse(*carry::find_format(name), text));
  };
  std::string dotted = "a";
  std::string tags;
  for (int i = 0; i < 9000; ++i) dotted += ".a", tags += "<a>";
  CHECK_CONTAINS(refusal("json", std::string(100000, '[')), "too deeply");
  CHECK_CONTAINS(refusal("toml", dotted + "=1"), "too deeply");
  CHECK_CONTAINS(refusal("toml", cat(dotted, '.', dotted, "=1")), "dots");
  CHECK_CONTAINS(refusal("yaml", "a: &a [*a]"), "too deeply");
  CHECK_CONTAINS(refusal("xml", tags), "line 1");
}

TEST_CASE_FIXTURE(Carried, "what is left out is named once, and a file that cannot be parsed every time") {
  write("home/.npmrc", "registry=https://me:DECOY@npm.corp/\nnew-safety=true\nnovel=DECOY\nDECOY\ncache=/x\n");
  CHECK(copy(".npmrc") == "registry=https://npm.corp/\nnew-safety=true\n");
  CHECK(notes() == "beneath: not carried over from ~/.npmrc: a credential in registry, novel, a line with no value\n");
  CHECK(notes().empty());
  write("home/.claude/settings.json", "{\n\"a\": DECOY}");
  for (int run = 0; run < 2; ++run) {
    CHECK(notes(claude) == "beneath: ~/.claude/settings.json is not carried over: line 2 cannot be parsed\n");
  }
}

TEST_CASE_FIXTURE(Carried, "a token that is only a variable's name carries over with that variable") {
  write("home/.npmrc", "//npm.corp/:_authToken=${CORP}\n");
  set("CORP", "value");
  CHECK(copy(".npmrc").empty());
  CHECK_CONTAINS(notes(), "needs: --env CORP\n");
  CHECK(copy(".npmrc", {"--env", "CORP"}) == "//npm.corp/:_authToken=${CORP}\n");
}

TEST_CASE_FIXTURE(Carried, "variables that move a file are followed") {
  write("out/cargo/config.toml", "[net]\noffline = true\n");
  write("out/claude/.claude.json", R"({"mcpServers": {"a": {"command": "moved"}}, "primaryApiKey": "DECOY"})");
  set("CARGO_HOME", outside + "/cargo");
  set("CLAUDE_CONFIG_DIR", outside + "/claude");
  CHECK_CONTAINS(copy(".cargo/config.toml"), "offline = true");
  CHECK_CONTAINS(copy(".claude/.claude.json", claude), "moved");
}

TEST_CASE_FIXTURE(Carried, "rules and commands still lead where they did") {
  write("home/tools/guard", "");
  write("home/.claude/settings.json",
        cat(R"x({"permissions": {"deny": ["Read(~/code/.env)"]}, "hooks": {"Stop": [{"hooks": [{"command": ")x", home,
            R"(/.claude/hooks/a.sh; ~/tools/guard"}]}]}})"));
  const std::string settings = copy(".claude/settings.json", claude);
  CHECK_CONTAINS(settings, "Read(~/code/.env)");
  CHECK_CONTAINS(settings, cat("Read(/", home, "/code/.env)"));
  CHECK_CONTAINS(settings, cat(must(spec()).home(), "/.claude/hooks/a.sh; ", home, "/tools/guard"));
  CHECK_CONTAINS(notes(claude), cat("needs: --read ", home, "/tools/guard\n"));
}

TEST_CASE_FIXTURE(Carried, "nothing is read through a link that a sandbox could have made, or that leads to keys") {
  write("home/.ssh/id", "DECOY");
  write("home/.agents/skills/a/SKILL.md", "shared");
  write("ws/vimrc", "set number\n");
  symlink(root + "/vimrc", "home/.vimrc");
  symlink(root + "/nanorc", "home/.nanorc");
  symlink(home + "/.ssh/id", "ws/nanorc");
  symlink(home + "/.ssh/id", "home/.claude/skills/b/id");
  symlink("..", "home/.claude/skills/b/circle");
  symlink(home + "/.agents/skills/a", "home/.claude/skills/a");
  write("home/.claude/skills/b/.env", "DECOY");
  CHECK(copy(".vimrc") == "set number\n");
  CHECK(copy(".claude/skills/a/SKILL.md", claude) == "shared");
  CHECK_CONTAINS(notes(), "~/.nanorc is not carried over: a sandboxed command could have made the link");

  write("out/state.json", R"({"a": "DECOY"})");
  symlink(outside + "/state.json", must(spec()).home() + "/.claude/.claude.json");
  CHECK_CONTAINS(copy(".claude/.claude.json", claude), "hasCompletedOnboarding");
}

TEST_CASE_FIXTURE(Carried, "only the allow rules are adopted from what was refused at Claude Code's local settings") {
  const std::string refused = must(spec()).state_dir + "/refused/";
  write("home/.claude/settings.json", R"({"permissions": {"deny": ["Mine"]}})");
  write(refused + "1-settings.local.json", R"({"permissions": {"allow": ["First"]}, "disableAllHooks": true})");
  write(refused + "2-settings.local.json", R"({"permissions": {"allow": ["Second"], "deny": []}})");
  write(refused + "3-settings.local.json", R"({"permissions": ["x"]})");
  write(refused + "4-settings.local.json", R"({"permissions": {"allow": 1}})");
  CHECK(must(carry::parse_json(copy(".claude/settings.json", claude))) ==
        must(carry::parse_json(R"({"permissions": {"deny": ["Mine"], "allow": ["First", "Second"]}})")));
}

TEST_CASE_FIXTURE(Carried, "Gemini's shared login comes with its kind") {
  const Texts gemini{"--profile", "gemini"};
  CHECK(!contains(copy(".gemini/settings.json", gemini), "selectedType"));
  write("home/.local/state/beneath/login.gemini/oauth_creds.json", "{}");
  CHECK_CONTAINS(copy(".gemini/settings.json", gemini), "oauth-personal");
}

TEST_CASE_FIXTURE(Carried, "a stand-in is made only for a program in use, and not for a clean file of Cargo's") {
  write(".npmrc", "registry=https://npm.corp/\n");
  write(".cargo/config.toml", "[net]\noffline = true\n");
  write("out/cargo", "", 0755);
  set("PATH", outside);
  CHECK(must(spec()).stand_ins.empty());
  CHECK(std::ranges::count(must(spec()).grants, top + "/.cargo/config.toml", &Grant::path) == 1);
  write("ws/yarn.lock", "");
  write(".cargo/config.toml", "[net]\noffline = true # DECOY\n");
  CHECK(must(spec()).stand_ins.size() == 2);
  CHECK(std::ranges::count(must(spec()).grants, top + "/.cargo/config.toml", &Grant::path) == 0);
}

TEST_CASE_FIXTURE(Carried, "a profile of the user's own can carry settings, and its mistakes are named") {
  const Texts mine{"--profile", "mine"};
  const auto define = [&](const char* text) { write("home/.config/beneath/profiles/mine.json", text); };
  write("home/.mine/a.yml", "model: m\nother: DECOY\n");
  define(R"({"carry": ["claude", {"~/.mine/a.yml": {"format": "yaml", "keep": "model"}}]})");
  CHECK(copy(".mine/a.yml", mine) == "\"model\": \"m\"\n");
  CHECK_CONTAINS(copy(".claude/CLAUDE.md", mine), "sandboxed");
  define(R"({"carry": {"~/a": {"format": "json", "kep": "x"}}})");
  CHECK_CONTAINS(error_of(spec(mine)), "did you mean 'keep'");
  define(R"({"carry": {"~/../a": {}}})");
  CHECK_CONTAINS(error_of(spec(mine)), "plain path");
}

}  // namespace
}  // namespace beneath::test
