#include "common/base/text.hpp"
#include "common/protect/config_vetting.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

constexpr const char* kBase = "[core]\nbare = false\n[remote \"origin\"]\nurl = https://example.com/a\n";

// The objection, or nothing.
std::string vet(const std::string& before, const std::string& after) {
  return vet_config_change(before, after, [](std::string_view path) { return path == "../good"; }).value_or("");
}

void expect_additions(bool accepted, const std::vector<std::string>& additions) {
  for (const std::string& addition : additions) {
    const std::string objection = vet(kBase, kBase + addition);
    INFO(printable(addition), ": ", objection);
    CHECK(objection.empty() == accepted);
    CHECK(!contains(objection, "bad git config"));
  }
}

void expect_urls(bool accepted, const std::vector<std::string>& urls) {
  for (const std::string& url : urls) {
    const std::string value = cat(" = \"", url, "\"");
    expect_additions(
        accepted, {"[remote \"new\"]url" + value, "[remote \"new\"]pushurl" + value, "[submodule \"s\"]url" + value,
                   "[branch \"b\"]remote" + value, "[branch \"b\"]pushRemote" + value, "[remote]pushDefault" + value});
  }
}

TEST_CASE("harmless preferences may be added") {
  expect_additions(true, {"[user]name = Ä B\nemail = a@b", "[pull]rebase", "[push]default = current",
                          "[core]autocrlf = input", "[commit]gpgSign = False", "[color \"diff\"]old = red bold",
                          "[advice]detachedHead = no", "[gc]auto = 0", "[submodule \"a/b\"]update = rebase",
                          "[branch.main]merge = refs/heads/main", "[core]worktree = ../good", "# comment"});
}

TEST_CASE("nothing that runs, loads or redirects may be added") {
  expect_additions(false, {"[core]fsmonitor = x",
                           "[CORE]HooksPath = x",
                           "[core]pager = x",
                           "[core]editor = x",
                           "[core]sshCommand = x",
                           "[core]askPass = x",
                           "[core]attributesFile = x",
                           "[core]excludesFile = x",
                           "[core]protectNTFS = false",
                           "[core]sharedRepository = 0666",
                           "[core]worktree = /elsewhere",
                           "[core]worktree",
                           "[include]path = x",
                           "[includeIf \"onbranch:x\"]path = x",
                           "[alias]st = status",
                           "[filter \"a\"]clean = x",
                           "[diff]external = x",
                           "[diff \"a\"]textconv = x",
                           "[merge \"a\"]driver = x",
                           "[credential]helper = x",
                           "[gpg]program = x",
                           "[commit]gpgsign",
                           "[commit]template = x",
                           "[user]signingKey = x",
                           "[url \"x\"]insteadOf = https://",
                           "[http]proxy = x",
                           "[protocol \"ext\"]allow = always",
                           "[init]templateDir = x",
                           "[hook \"a\"]command = x",
                           "[pull]twohead = x",
                           "[branch \"b\"]mergeOptions = -s x",
                           "[branch \"b\"]merge = --upload-pack=x",
                           "[remote \"origin\"]uploadpack = x",
                           "[remote \"origin\"]vcs = x",
                           "[remote \"origin\"]promisor",
                           "[remote \"origin\"]push = +refs/*",
                           "[remote \"origin\"]tagOpt = --upload-pack=x",
                           "[remote \"ext::x\"]fetch = a:b",
                           "[remote \"--upload-pack=x\"]url = a",
                           "[remote \".\"]url = a",
                           "[submodule \"s\"]update = !x",
                           "[submodule \"../../x\"]url = a",
                           "[extensions]refStorage = files:///x",
                           "[extensions]partialClone = origin",
                           "[receive]denyCurrentBranch = updateInstead",
                           "[user \"x\"]name = a",
                           "[colors]ui = a",
                           "[user]name = a\033[2J",
                           "[unknown]key"});
}

TEST_CASE("only plain URLs are inert") {
  expect_urls(true, {"origin", ".", "../a b.git", "/srv/a:b", "file:///srv/a", "https://u:p%40@example.com:8443/a%20b",
                     "ssh://git@[::1]:22/a", "git://example.com/a", "git@example.com:a/b.git", "[::1]:a"});
  expect_urls(false, {"",
                      "ext::sh -c x",
                      "fd::3",
                      "x::[a]:b",
                      "::x",
                      "helper://x",
                      "HTTPS://example.com",
                      "-oProxyCommand=x",
                      "ssh://-oProxyCommand=x/a",
                      "ssh://%2doProxyCommand=x/a",
                      "ssh://u@-x/a",
                      "ssh://[-x]/a",
                      "ssh://h/a@[-x]/b",
                      "ssh://`x`/a",
                      "$(x):a",
                      "u@-x:a",
                      "h:-a",
                      "https:///a",
                      "https://example.com/%0ahost=x",
                      "https://example.com/\\n"});
}

TEST_CASE("what is not inert stays as it is, in order") {
  const std::string first = "[core]hooksPath = a b\n";
  const std::string second = "[include]path = c\n";
  CHECK(vet(first + second, "[user]name = x\n[CORE]\r\n hookspath=\"a b\" ; same\n" + second) == "");
  CHECK(vet(first + "[user]name = x\n" + second, first + second) == "");
  CHECK(contains(vet(first + second, second), "removes or moves core.hookspath"));
  CHECK(contains(vet(first + second, first), "removes or moves include.path"));
  CHECK(contains(vet(first, "[core]hooksPath = other"), "sets core.hookspath"));
  CHECK(vet(first + second, second + first) != "");
  CHECK(vet(first, first + first) != "");
  // Each of these reads as no change in some versions of git.
  CHECK(vet(first, "[core]hooksPath = a\tb\n") != "");
  CHECK(vet("[core]hooksPath = \"a\tb\"\n", "[core]hooksPath = a\tb\n") != "");
  CHECK(vet("", "[user") != "");
  CHECK(vet("[user", "") != "");
}

TEST_CASE("an existing remote cannot be redirected") {
  expect_additions(false, {"url = https://example.com/b", "pushurl = https://example.com/b", "mirror = true"});
  CHECK(vet("[remote \"o\"]url = a", "[remote \"o\"]url = b") != "");
  CHECK(vet("[remote \"o\"]url = a\nurl = b", "[remote \"o\"]url = b") != "");
  CHECK(vet("[remote \"o\"]url = a\npromisor", "[remote \"o\"]promisor") != "");
  CHECK(vet("[remote \"o\"]promisor", "[remote \"o\"]url = a\npromisor") != "");
  CHECK(vet("[remote \"o\"]url = a", "[remote \"p\"]url = a") == "");
}

TEST_CASE("a checkout cannot become bare, or move") {
  expect_additions(false, {"[core]bare", "[core]bare = 2"});
  CHECK(vet("[core]bare = false", "") != "");
  CHECK(vet("", "[core]bare = true") == "");
  CHECK(vet("[core]worktree = old", "[core]worktree = old\n[user]name = x") == "");
  CHECK(vet("[core]worktree = a\nworktree = b", "[core]worktree = b\nworktree = a") != "");
}

}  // namespace
}  // namespace beneath::test
