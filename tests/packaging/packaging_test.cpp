#include <set>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/plan/plan.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

using Words = std::set<std::string>;

std::string source_path(std::string_view path) { return cat(BENEATH_SOURCE_DIR "/", path); }

std::string packaged(std::string_view name) {
  std::string text = must(read_file(AT_FDCWD, source_path(cat("packaging/", name)), 1 << 20));
  for (std::size_t at = 0; (at = text.find("\\-", at)) != std::string::npos;) text.erase(at, 1);
  return text;
}

Words flags_in(std::string_view text) {
  Words flags{"--help"};
  for (std::size_t at = 0; (at = text.find("--", at)) != std::string_view::npos;) {
    const std::size_t end = std::min(text.find_first_not_of("-abcdefghijklmnopqrstuvwxyz", at), text.size());
    if (end > at + 2) flags.emplace(text.substr(at, end - at));
    at = end;
  }
  return flags;
}

std::string listed(const Words& words) { return join({words.begin(), words.end()}, " "); }

std::string offered_by_bash(const Scratch& scratch, std::vector<std::string> words) {
  words.insert(words.begin(),
               {"bash", source_path("tests/packaging/complete.bash"), source_path("packaging/beneath.bash")});
  const Finished finished = scratch.run(std::move(words));
  CHECK(finished.err == "");
  const auto lines = split(finished.out, '\n');
  return listed({lines.begin(), lines.end()});
}

TEST_CASE("the man pages and the completion have just the flags of the help") {
  const Scratch scratch;
  Words all{"--version"};
  for (const char* command :
       {"run", "tool", "mcp", "console", "verify", "doctor", "changes", "undo", "status", "prune"}) {
    Words flags = flags_in(scratch.run({"beneath", command, "--help"}).out);
    CHECK(offered_by_bash(scratch, {"beneath", command, "--"}) == listed(flags));
    all.merge(flags);
  }
  CHECK(all.contains("--allow-host"));
  CHECK(listed(flags_in(packaged("beneath.1"))) == listed(all));
  CHECK(listed(flags_in(packaged("sandbox-check.1"))) == listed(flags_in(scratch.shell("sandbox-check --help").out)));
}

TEST_CASE("they list the profiles and the guarantees that there are") {
  Words profiles;
  for (const DirEntry& entry : must(list_directory(must(open_at(AT_FDCWD, source_path("profiles"), O_RDONLY)).get()))) {
    profiles.insert(entry.name.substr(0, entry.name.find('.')));
  }
  for (const char* name : {"beneath.1", "beneath.bash", "beneath.zsh"}) {
    INFO(name);
    CHECK(contains(packaged(name), listed(profiles)));
    CHECK(contains(packaged(name), join({kGuaranteeNames.begin(), kGuaranteeNames.end()}, " ")));
  }
}

TEST_CASE("bash completes commands, values and operands") {
  const Scratch scratch;
  scratch.write("ws/some file", "");
  scratch.mkdir("ws/somewhere");
  const std::vector<std::pair<std::vector<std::string>, std::string>> rows{
      {{"beneath", ""}, "--help --version changes console doctor mcp prune run status tool undo verify"},
      {{"beneath", "run", "--profile", "c"}, "claude codex crates"},
      {{"beneath", "run", "--waive", "=", "pro"}, "processes protected-names"},
      {{"beneath", "run", "--read", "some"}, "some file somewhere"},
      {{"beneath", "run", "--read-only", "--root", "some"}, "somewhere"},
      {{"beneath", "run", "--timeout", ""}, ""},
      {{"beneath", "run", "--env", "A", "=", "b", "--", "sandbox-ch"}, "sandbox-check"},
      {{"beneath", "verify", "--junit", "some"}, "some file somewhere"},
      {{"beneath", "tool", "--root", ".", "filesystem_g"}, "filesystem_glob filesystem_grep"},
      {{"sandbox-check", "--op", ""}, "chdir read write"},
      {{"sandbox-check", "--json", "some"}, "somewhere"},
      {{"sandbox-check", ".", "some"}, "some file somewhere"},
  };
  for (const auto& [words, expected] : rows) CHECK(offered_by_bash(scratch, words) == expected);
}

TEST_CASE("zsh completes commands, values and operands") {
  const Scratch scratch;
  scratch.write("out/secret", "");
  const std::vector<std::pair<std::string, std::string>> rows{
      {"beneath ver", "ify "},
      {"beneath run --allow-h", "ost="},
      {"beneath run --read-only --profile cl", "aude "},
      {"beneath run --net=", "all "},
      {"beneath run --read . -- whoam", "i "},
      {"beneath run -- sandbox-check --j", "son "},
      {"beneath verify --ju", "nit="},
      {"beneath tool filesystem_e", "dit "},
      {"sandbox-check --op w", "rite "},
      {"sandbox-check ../out se", "cret "},
  };
  std::vector<std::string> argv{"zsh", "-f", source_path("tests/packaging/complete.zsh"),
                                source_path("packaging/beneath.zsh")};
  std::string expected;
  for (const auto& [typed, added] : rows) {
    argv.push_back(typed);
    expected += cat(typed, added, '\n');
  }
  CHECK(scratch.run(argv).out == expected);
}

}  // namespace
}  // namespace beneath::test
