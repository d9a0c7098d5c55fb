#include "common/git/config.hpp"

#include <random>

#include "common/base/text.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

using git::InnerBlanks;

// What `git config --list -z` prints for each text, or "rejected".
std::vector<std::string> read_by_git(const std::vector<std::string>& texts) {
  const Scratch scratch;
  for (std::size_t i = 0; i < texts.size(); ++i) scratch.write(cat("ws/", i), texts[i]);
  CHECK_EXIT(scratch.shell(cat("for ((i = 0; i < ", texts.size(),
                               "; i++)); do git config --list -z --file $i >$i.out || printf rejected >$i.out; done")),
             0);
  std::vector<std::string> lists(texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) lists[i] = scratch.read(cat("ws/", i, ".out"));
  return lists;
}

std::string read_by_us(const std::string& text, InnerBlanks blanks) {
  const auto entries = git::parse_config(text, blanks);
  if (!entries) return "rejected";
  std::string list;
  for (const auto& [key, value] : *entries) list += cat(key, value ? "\n" + *value : "", '\0');
  return list;
}

// Returns how many texts had entries.
int compare_with_git(const std::vector<std::string>& texts) {
  const bool keeps_tabs = contains(read_by_git({"[a]\nb = c\td\n"}).front(), "\t");
  const auto expected = read_by_git(texts);
  int with_entries = 0;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    INFO(printable(texts[i]));
    const std::string ours = read_by_us(texts[i], keeps_tabs ? InnerBlanks::are_kept : InnerBlanks::become_spaces);
    CHECK(printable(ours) == printable(expected[i]));
    with_entries += ours.ends_with('\0');
  }
  return with_entries;
}

TEST_CASE("awkward configs read as in git") {
  compare_with_git({
      "",
      "[core]\n\tbare = false\n",
      "\xef\xbb\xbf[core]\r\n\tbare = false\r\n\tflag\r\n",
      "\xef\xbb[core]\nx = 1",
      "\n\xef\xbb\xbf[core]\nx = 1",
      "[Core]BareKey",
      "[a][b]c=1[d]",
      "[Old.Style]\nkey = 1\n[old.style \"Sub\"]\nkey = 2",
      "[a \"S\\\"u\\\\b\\x.]\"]\nkey=1",
      "[a \"\"]\nkey=1\n[ \"a\"]\nkey=2\n[.]\nkey=3",
      "[]\nkey=1",
      "[a \"b\" ]\nkey=1",
      "[a b]\nkey=1",
      "[a\n\"b\"]\nkey=1",
      "[a \"b\\\nc\"]\nkey=1",
      "[a",
      "key = no section",
      "[a]\nk = one \\\n  two\\\r\n three\\",
      "[a]\nk = x # comment \\\nfsmonitor = hidden",
      "[a]\n# comment \\\nk = seen",
      "[a]\n; comment\rk = unseen\n",
      "[a]\rk = 1\rl = 2\r",
      "[a]\nk = \" q ; # \" b  \"\"  c  \nl = \"\" x\nm =\nn = a \"\"",
      "[a]\nk = \\t\\n\\b\\\\\\\"",
      "[a]\nk = \\q",
      "[a]\nk = \"open\nl = 1",
      "[a]\nk = a\tb\v\fc \xc3\xa9\xff",
      "[a]\nk # comment",
      "[a]\nk\r= 1",
      "[a]\n\fk = 1",
      "[a]\n1k = 1",
      "[a]\nk.l = 1",
      "[a]\nk_l = 1",
  });
}

TEST_CASE("random configs read as in git") {
  const std::vector<std::string> lines{"[core]\n",          "[a \"B c\"]\n",   "[A.b]",    "\tkey = value\n", "flag\n",
                                       "K-2=\"x ; y\" z\n", "k = a \\\n\tb\n", "# note\n", "v = a b  c\r\n"};
  const std::vector<std::string> noise{" ",    "\t", "\r", "\n",   "\r\n", "\\",   "\\\n",        "\"",
                                       "\"\"", "#",  ";",  "=",    "[",    "]",    ".",           "-",
                                       "n",    "Z",  "\v", "\xff", "\\\\", "\\\"", "\xef\xbb\xbf"};
  std::mt19937 random(1);
  std::vector<std::string> texts(1500);
  for (std::string& text : texts) {
    for (auto count = 2 + random() % 5; count-- > 0;) text += lines[random() % lines.size()];
    for (auto count = random() % 4; count-- > 0;) {
      const auto place = random() % (text.size() + 1);
      const auto length = random() % 2;
      text.replace(place, length, noise[random() % noise.size()]);
    }
  }
  CHECK(compare_with_git(texts) > 500);
}

TEST_CASE("a NUL, an oversized config and runaway keys are refused") {
  const auto code = [](const std::string& text) { return name_of(git::parse_config(text).error().code); };
  CHECK(code(cat("[core \"fsmonitor", '\0', "\"]\nx = 1")) == "invalid_config");
  CHECK(code(std::string(git::kMaxConfigBytes + 1, '\n')) == "too_large");
  std::string text = cat('[', std::string(1 << 20, 'a'), "]\n");
  for (int i = 0; i < 100'000; ++i) text += "k\n";
  CHECK(code(text) == "too_large");
  CHECK(contains(git::parse_config("[a]\nb = 1\nc = \"\n").error().message, "line 3"));
}

}  // namespace
}  // namespace beneath::test
