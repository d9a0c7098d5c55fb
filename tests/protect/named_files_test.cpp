#include "common/protect/named_files.hpp"

#include <algorithm>

#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

TEST_CASE("a config's value is split as a shell splits it") {
  using enum NamedFile::Kind;
  struct Row {
    const char* key;
    const char* value;
    const char* path;
    NamedFile::Kind kind = script;
  };
  for (const Row& row : std::initializer_list<Row>{
           {"filter.x.clean", "'my tools/clean' %f", "my tools/clean"},
           {"filter.x.clean", R"(my\ tools/"cl"ean|cat)", "my tools/clean"},
           {"filter.x.clean", R"x("$(git rev-parse --show-toplevel)"/tools/a)x", "tools/a"},
           {"filter.x.clean", "`tools/which` a", "tools/which"},
           {"pager.status", "sh -c 'python3 page.py'", "page.py"},
           {"pager.status", "sh page", "page", argument},
           {"pager.status", "less", "less", program},
           {"core.editor", "${EDITOR:-./edit}", "./edit"},
           {"core.editor", "A=b node --require=./hook.js", "./hook.js"},
           {"gpg.program", "my tools/sign", "my tools/sign"},
           {"credential.helper", "!$HOME/bin/keys", "/home/bin/keys"},
           {"alias.x", "rebase -x ./check", "./check"},
           {"alias.x", "log build", "build", program},
           {"not.invented-yet", "~/a", "/home/a"},
           {"core.hookspath", ":(optional)own", "own", hooks},
           {"core.hookspath", ".husky/_", ".husky", hooks},
       }) {
    INFO(std::string(row.value));
    const auto files = files_named_by({row.key, row.value}, "/home");
    CHECK(std::ranges::any_of(files,
                              [&](const NamedFile& file) { return file.path == row.path && file.kind == row.kind; }));
  }
  for (const char* key : {"commit.template", "core.excludesfile", "remote.a.url", "branch.a.merge", "user.name"}) {
    CHECK(files_named_by({key, "a/b"}, "/home").empty());
  }
}

}  // namespace
}  // namespace beneath::test
