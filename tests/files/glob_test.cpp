#include "common/base/glob.hpp"

#include "tests/files/executor.hpp"

namespace beneath::test {
namespace {

TEST_CASE("a glob matches whole paths") {
  struct Case {
    const char* pattern;
    std::vector<const char*> matching;
    std::vector<const char*> others;
  };
  const std::vector<Case> cases{
      {"a.c", {"a.c"}, {"x/a.c", "a.cc", "a.ca.c", ""}},
      {"*.c", {"a.c", ".c", ".hidden.c"}, {"x/a.c", "a.h"}},
      {"a?c",
       {"abc", "aéc",
        "a\xff"
        "c"},
       {"ac", "a/c", "abbc"}},
      {"**", {"a", "a/b/c"}, {}},
      {"**/a", {"a", "x/a", "x/y/a"}, {"xa", "a/x"}},
      {"**/a/*", {"a/b", "x/a/b"}, {"a", "xa/b", "a/b/c"}},
      {"a/**", {"a/b", "a/b/c"}, {"a", "ab/c"}},
      {"a/**/b", {"a/b", "a/x/b", "a/x/y/b"}, {"a/xb", "ab"}},
      {"a**b", {"ab", "axb"}, {"a/b"}},
      {"[a-cé]", {"b", "é"}, {"d", "-", "è"}},
      {"x[!a]y", {"xby"}, {"xay", "x/y", "xy"}},
      {"[]a-]", {"]", "a", "-"}, {"b"}},
      {"[[:digit:]x]", {"7", "x"}, {"d", ":"}},
      {"*.{c,h{,pp}}", {"a.c", "a.h", "a.hpp"}, {"a.cpp", "a.", "a.pp"}},
      {"{src/**,doc}", {"src/a/b", "doc"}, {"doc/a", "src"}},
      {"{a/,b/}**/c", {"a/c", "b/x/y/c"}, {"c"}},
      {"{**/a,b}.c", {"x/y/a.c", "a.c", "b.c"}, {"x/b.c"}},
      {R"(\*\{a,b})", {"*{a,b}"}, {"xa"}},
  };
  for (const Case& each : cases) {
    const Glob glob = must(Glob::compile(each.pattern));
    for (const std::string path : each.matching) CHECK_MESSAGE(glob.matches(path), each.pattern, " on ", path);
    for (const std::string path : each.others) CHECK_MESSAGE(!glob.matches(path), each.pattern, " on ", path);
  }
}

TEST_CASE("git's dialect has no braces and counts bytes") {
  CHECK(must(Glob::compile("{a,b}", Glob::Dialect::git)).matches("{a,b}"));
  CHECK(must(Glob::compile("??", Glob::Dialect::git)).matches("é"));
}

TEST_CASE("a glob knows which directories are worth entering") {
  const Glob glob = must(Glob::compile("{src/*/a,doc/**/b,top}"));
  for (const char* directory : {".", "src", "src/x", "doc", "doc/x/y"}) CHECK(glob.may_match_below(directory));
  for (const char* directory : {"top", "sr", "src/x/a", "src/x/y"}) CHECK(!glob.may_match_below(directory));
}

TEST_CASE("a malformed or oversized glob is refused") {
  for (const char* pattern : {"[a", "[]", "[a-", "{a,b", "a\\", "[[:nope:]]"}) {
    CHECK(Glob::compile(pattern).error().code == Code::invalid_arguments);
  }
  CHECK(Glob::compile(std::string(Glob::kMaxLength + 1, 'a')).error().code == Code::too_large);
}

TEST_CASE("patterns that defeat backtracking and brace expansion are answered") {
  CHECK(!must(Glob::compile(repeated("a*", 500) + "[b]")).matches(repeated("a", 2000)));
  CHECK(!must(Glob::compile(repeated("**/a/", 200) + "[b]")).matches(repeated("a/", 1000) + "a"));
  CHECK(must(Glob::compile(repeated("{a,b}", 800))).matches(repeated("ab", 400)));
  CHECK(must(Glob::compile(repeated("{", 2000) + "a" + repeated("}", 2000))).matches("a"));
  CHECK(must(Glob::compile("{" + repeated(",", Glob::kMaxLength - 3) + "a}")).matches("a"));
}

}  // namespace
}  // namespace beneath::test
