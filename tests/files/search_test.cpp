#include <re2/re2.h>
#include <sys/stat.h>

#include <algorithm>
#include <random>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/index.hpp"
#include "launcher/tools/git_view.hpp"
#include "tests/files/executor.hpp"

namespace beneath::test {
namespace {

struct Searcher {
  Scratch scratch{unprivileged()};
  Executor tools{scratch};
  std::mt19937 random{7};

  FileReply grep(FileRequest request) const {
    request.op = FileOp::grep;
    if (request.path.empty()) request.path = ".";
    return tools.call(request);
  }
  std::string shell(const std::string& script) const {
    const Finished finished = scratch.shell("set -e\n" + script);
    CHECK_EXIT(finished, 0);
    return finished.out;
  }
  std::string seen_by_git() const {
    const std::string listed = shell("git ls-files -zco --exclude-standard");
    std::vector<std::string> paths;
    for (const std::string_view path : split(listed, '\0')) paths.emplace_back(path);
    std::ranges::sort(paths);
    return paths.empty() ? "no matches" : join(paths, "\n");
  }
  std::string pick(const std::vector<std::string>& choices) { return choices[random() % choices.size()]; }
};

TEST_CASE_FIXTURE(Searcher, "grep takes text as it is, or as a regular expression") {
  scratch.write("ws/b.c", "int a.b;\nINT axb;\n");
  scratch.write("ws/b/crlf.h", "\xef\xbb\xbfint end\r\ncaf\xe9 end\r\n");
  scratch.write("ws/.dot", "ŻÓŁW \u212Aelvin");
  scratch.write("ws/binary", std::string("int\0", 4));
  CHECK(tools.grep("a.b").content == "b.c:1: int a.b;");
  CHECK(tools.grep("int").content == "b.c:1: int a.b;\nb/crlf.h:1: int end");
  CHECK(fact(tools.grep("int"), "binary_files") == 1);
  CHECK(tools.grep("int", "b.c").content == "b.c:1: int a.b;");
  CHECK(tools.grep("absent").content == "no matches");
  CHECK(tools.grep("int", "missing").code == Code::not_found);
  CHECK(grep({.pattern = "^int e|\\bend$", .use_regex = true}).content ==
        "b/crlf.h:1: int end\nb/crlf.h:2: caf\uFFFD end");
  CHECK(fact(grep({.pattern = "int a", .ignore_case = true}), "matches") == 2);
  for (const char* pattern : {"żółw", "kelvin"})
    CHECK(fact(grep({.pattern = pattern, .ignore_case = true}), "matches") == 1);
  for (const char* pattern : {"*.h", "b/*", "!*.c"})
    CHECK(grep({.pattern = "int", .glob = pattern}).content == "b/crlf.h:1: int end");

  for (const char* pattern : {"", "a\nb", "(", "(a)\\1", "a{1000}{1000}"}) {
    CHECK(grep({.pattern = pattern, .use_regex = true}).code == Code::invalid_arguments);
  }
  CHECK(tools.grep(std::string(kMaxPatternBytes + 1, 'a')).code == Code::too_large);
  CHECK(grep({.pattern = "a", .context = kMaxContextLines + 1}).code == Code::invalid_arguments);
  scratch.write("ws/trap", std::string(100000, 'a'));
  CHECK(grep({.pattern = "^(a+)+[^a]", .use_regex = true}).content == "no matches");
}

TEST_CASE_FIXTURE(Searcher, "the prefilter never changes what a pattern matches") {
  std::vector<std::string> lines(400);
  for (std::string& line : lines) {
    for (auto n = random() % 9; n > 0; --n)
      line += pick({"foo", "Bar", "ks", "KS", "\u212a\u017f", "é", "É", " ", "7", "_x", "@", "`"});
  }
  scratch.write("ws/f", join(lines, "\n") + "\n");
  for (int round = 0; round < 300; ++round) {
    std::string pattern;
    for (auto n = 1 + random() % 4; n > 0; --n) {
      pattern += pick({"foo",
                       "bar",
                       "Bar",
                       "ks",
                       "é",
                       "É",
                       "(foo|Bar)",
                       "(ks)?",
                       "|",
                       "^",
                       "$",
                       "\\b",
                       "\\d",
                       ".*",
                       "[^f]",
                       "\\s",
                       "[a-c]",
                       "(?i)",
                       "\\A",
                       "\\z",
                       "o+",
                       "_x",
                       "@",
                       "(?s).",
                       "(?-m)",
                       "(7|)",
                       "\\x{212a}\\577",
                       "[\u212a7]\u017f",
                       "[a-s]{3}",
                       "\\w{4,}",
                       ".{5}",
                       "([k-s]{3})?"});
    }
    const bool ignore_case = round % 2 == 0;
    const RE2 plain((ignore_case ? "(?i)" : "") + pattern);
    std::vector<std::string> expected;
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (RE2::PartialMatch(lines[i], plain)) expected.push_back(cat("f:", i + 1, ": ", lines[i]));
    }
    INFO(pattern, " ignoring case: ", ignore_case);
    const FileReply reply = grep({.pattern = pattern, .limit = 1000, .use_regex = true, .ignore_case = ignore_case});
    CHECK((reply.content == (expected.empty() ? "no matches" : join(expected, "\n"))));
  }
}

TEST_CASE_FIXTURE(Searcher, "line numbers and context are GNU grep's, across the reads of a large file") {
  for (const char* name : {"ws/a", "ws/b"}) {
    std::string text;
    for (int line = 0; line < 1500; ++line)
      text += cat(random() % 150 == 0 ? "hit" : "", std::string(random() % 700, '.'), '\n');
    scratch.write(name, text + "hit");
  }
  for (const std::uint64_t context : {0, 1, 3}) {
    const std::string expected =
        shell(cat("grep -n ", context > 0 ? cat("-C", context) : "", " hit a b | sed -E 's/^[ab].[0-9]+./& /'"));
    CHECK((grep({.pattern = "hit", .context = context}).content + "\n" == expected));
  }
}

TEST_CASE_FIXTURE(Searcher, "a cut answer is the first results in order, and says that it was cut") {
  std::vector<std::string> paths(600);
  for (std::size_t i = 0; i < paths.size(); ++i) paths[i] = cat("d", i % 17, i % 3 == 0 ? "." : "/", i);
  for (const std::string& path : paths) scratch.write("ws/" + path, "x\n" + std::string(5000, 'y') + "z\n");
  std::ranges::sort(paths);
  CHECK(tools.glob("**").content == join(paths, "\n"));
  CHECK(fact(grep({.pattern = "x", .limit = 600}), "truncated") == 0);
  paths.resize(200);
  CHECK(tools.call({.op = FileOp::glob, .path = ".", .pattern = "**", .limit = 200})
            .content.starts_with(join(paths, "\n") + "\n[truncated"));
  for (int round = 0; round < 10; ++round) {
    CHECK(tools.grep("x").content.starts_with(join(paths, ":1: x\n") + ":1: x\n[truncated after 200 results"));
  }
  const FileReply wide = tools.grep("y");
  CHECK(fact(wide, "truncated") == 1);
  CHECK(contains(wide.content, "y[...]\n"));
  CHECK(contains(tools.grep("z").content, ":2: [...]" + std::string(250, 'y') + "z\n"));
}

TEST_CASE_FIXTURE(Searcher, "glob is relative to dir, lists links as git does, and counts what it cannot read") {
  for (const char* path : {"a.c", "src/b.c", "src/x/c.h", "closed/d.c"}) scratch.write(cat("ws/", path), "text");
  scratch.symlink("src", "ws/link");
  REQUIRE(::mkfifo((scratch.root + "/fifo").c_str(), 0666) == 0);
  REQUIRE(::chmod((scratch.root + "/closed").c_str(), 0) == 0);
  CHECK(tools.glob("*").content == "a.c\nlink");
  CHECK(tools.glob("./**/*.{c,h}").content == "a.c\nsrc/b.c\nsrc/x/c.h");
  CHECK(tools.glob("*.c", "src").content == "src/b.c");
  CHECK(fact(tools.glob("**"), "unreadable") == 1);
  REQUIRE(::chmod((scratch.root + "/a.c").c_str(), 0) == 0);
  CHECK(fact(tools.grep("text"), "unreadable") == 2);
  CHECK(fact(tools.grep("text"), "matches") == 2);
  CHECK(tools.glob("*", "src/b.c").code == Code::not_a_directory);
  for (const char* pattern : {"", "../*", "/*", "{a"}) CHECK(tools.glob(pattern).code == Code::invalid_arguments);
}

TEST_CASE_FIXTURE(Searcher, "the gateway's rules keep files out of a search") {
  for (const char* path : {"ws/.env", "ws/a/.env", "ws/b/.env", "ws/key"}) scratch.write(path, "secret");
  const std::vector<PathRule> rules{{"a/**", false}, {"**/.env", true}, {scratch.root + "/key", true}};
  const FileReply found = grep({.pattern = "secret", .path_rules = rules});
  CHECK(found.content == "a/.env:1: secret");
  CHECK(fact(found, "hidden_by_rules") == 3);
  CHECK(grep({.path = "key", .pattern = "secret", .path_rules = rules}).content == "no matches");
  CHECK(tools.call({.op = FileOp::glob, .path = ".", .pattern = "**", .path_rules = rules}).content == "a/.env");
}

TEST_CASE_FIXTURE(Searcher, "on random trees with random ignore files, glob sees what git sees") {
  const std::vector<std::string> directories{"a", "b", "ab", "a.d", ".h"};
  const std::vector<std::string> files{"x", "y.c", "x.o", "a.c", "é", "sp ", "#h", "!n", "{x}", "[x]", "X"};
  const auto rules = [&] {
    std::string text = random() % 8 == 0 ? "\xef\xbb\xbf" : "";
    for (auto lines = random() % 5; lines > 0; --lines) {
      text += pick({"", "", "", "!", "!", "/", "!/", "**/", "#"});
      for (auto depth = random() % 4; depth > 1; --depth) text += pick({"a", "b", "*", "**", "a*", "?"}) + "/";
      text += pick({"*",   "**",    "a",     "b",     "ab",          "a*",    "x",   "*.c",  "*.o",
                    "?",   "??",    "[a-x]", "[!a]*", "[[:upper:]]", "sp\\ ", "sp ", "\\#h", "\\!n",
                    "{x}", "\\[x]", "[x",    "x\\",   ".*",          "*b*",   "é"});
      text += pick({"\n", "\n", "\n", "/\n", "\r\n", "  \n"});
    }
    return text;
  };
  for (int round = 0; round < 60; ++round) {
    must(remove_tree(AT_FDCWD, scratch.root + "/r"));
    const auto directory = [&] {
      std::string path = "ws/r/";
      for (auto depth = random() % 4; depth > 0; --depth) path += pick(directories) + "/";
      return path;
    };
    std::string tracked;
    for (int i = 0; i < 60; ++i) {
      const std::string path = directory() + pick(files);
      scratch.write(path, "text\n");
      if (random() % 8 == 0) tracked += " " + shell_quote(path.substr(5));
    }
    for (int i = 0; i < 6; ++i) scratch.write((i == 0 ? "ws/r/" : directory()) + ".gitignore", rules());
    const std::string global = rules();
    scratch.write("home/.config/git/ignore", global);
    scratch.write("ws/r/.git/info/exclude", rules());
    const std::string listed =
        shell(cat("cd r; git init -q --template= --object-format=", pick({"sha1", "sha256"}),
                  "; git update-index --add --index-version ", 2 + round % 3, " --", tracked,
                  "; git ls-files -zco --exclude-standard | LC_ALL=C sort -z | sed -z 's|^|r/|' | tr '\\0' '\\n'"));
    INFO("round ", round);
    FileRequest request{.op = FileOp::glob, .path = "r", .pattern = "**", .global_excludes = global};
    CHECK(tools.call(request).content + "\n" == (listed.empty() ? "no matches\n" : listed));
    request.op = FileOp::grep;
    request.pattern = "text";
    CHECK(fact(tools.call(request), "matches") == std::ranges::count_if(split(listed, '\n'), [](std::string_view path) {
            return !path.ends_with(".gitignore");
          }));
  }
}

TEST_CASE_FIXTURE(Searcher, "tracked files are seen through every form of the index") {
  scratch.init_repository();
  shell(
      "mkdir -p gen/deep; touch gen/{1..200} gen/deep/f gen/later new.o; printf 'gen/\\n*.o\\n' >.gitignore; git add "
      "-f gen/[0-9]* gen/deep");
  for (const char* change :
       {"git add -fN new.o", "git update-index --split-index", "git rm -q --cached gen/7 gen/199; git add -f gen/later",
        "git update-index --index-version 4 --chmod=+x gen/9", "git update-index --no-split-index"}) {
    shell(change);
    CHECK(tools.glob("**").content == seen_by_git());
  }
  const std::string index = scratch.read("ws/.git/index");
  const auto nothing = [](const std::string&) -> Result<std::string> { return fail(Code::not_found, ""); };
  for (std::size_t size = 0; size < index.size() - 200; size += 97) {
    CHECK(!git::TrackedPaths::parse(index.substr(0, size), nothing));
  }
  scratch.write("ws/.git/index", "spoiled");
  CHECK(fact(tools.glob("**"), "unreadable") == 1);
}

TEST_CASE_FIXTURE(Searcher, "dir can name what git ignores, and other repositories go by their own rules") {
  scratch.init_repository();
  shell(R"(
    printf 'vendor/\n*.log\nsub\n' >.gitignore
    mkdir -p vendor/p src; touch vendor/p/a.log src/b.log src/c
    git init -q clone; touch clone/d.log clone/e clone/f; echo e >clone/.gitignore; echo f >clone/.git/info/exclude
    git init -q "$OUT/lib"; (cd "$OUT/lib"; echo '*.o' >.gitignore; touch kept.o; git add -f .; git commit -qm lib)
    git -c protocol.file.allow=always submodule -q add -f "$OUT/lib" sub; touch sub/built.o
  )");
  CHECK(tools.glob("**/[a-z]*").content == "clone/d.log\nfile\nsrc/c\nsub/kept.o");
  CHECK(tools.glob("**", "src").content == "src/c");
  CHECK(tools.glob("**", "vendor").content == "vendor/p/a.log");
  CHECK(tools.glob("**", "vendor/p").content == "vendor/p/a.log");
  CHECK(tools.glob("HEAD", ".git").content == ".git/HEAD");
}

TEST_CASE_FIXTURE(Searcher,
                  "a linked worktree's index and excludes are brought in from outside, but not through a link") {
  shell(R"(
    git init -q "$OUT"; cd "$OUT"; touch kept.o; git add .; git -c user.name=T -c user.email=t@example.com commit -qm first
    git worktree add -q "$W"; echo '*.o' >.git/info/exclude; echo '*.tmp' >~/mine; git config core.excludesFile '~/mine'
    touch "$W"/{built.o,x.tmp,new}
  )");
  const Spec spec{.names = {.root = scratch.root,
                            .git_dir = scratch.outside + "/.git/worktrees/ws",
                            .common_dir = scratch.outside + "/.git",
                            .user_home = scratch.home}};
  FileRequest request{.op = FileOp::glob, .path = ".", .pattern = "**"};
  const Fd index = add_git_view(spec, request);
  CHECK(tools.call(request, index.get()).content == "kept.o\nnew");
  CHECK(seen_by_git() == "kept.o\nnew");

  shell("cd $OUT/.git; ln -sf ~/mine info/exclude; ln -sf ~/mine worktrees/ws/index");
  CHECK(!add_git_view(spec, request));
  CHECK(request.info_excludes.empty());
}

}  // namespace
}  // namespace beneath::test
