// The tools as users reach them, where the broker makes their changes and Landlock hides all but the root.

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "tests/files/executor.hpp"
#include "tests/support/jobs.hpp"

namespace beneath::test {
namespace {

void check_script(const Scratch& scratch, std::string_view code) {
  CHECK_EXIT(scratch.shell(cat(R"(set -ex; t() { beneath tool "filesystem_$1" "{$2}"; })", '\n', code)), 0);
}

TEST_CASE("the tools do what is done unconfined") { run_jobs(script("files/tools.sh")); }

TEST_CASE("the tools on unusual mounts") {
  std::vector<Setting> settings;
  for (const auto user : users()) settings.push_back({.user = user});
  for (const char* name :
       {"a_file_that_is_a_mount", "a_full_disk_under_a_write_in_place", "links_that_are_not_followed"}) {
    SUBCASE(name) {
      run_everywhere({"env", cat("PROGRAMS=", parent_of(program("host-shape")))},
                     cat(script("files/tools.sh"), script("files/mounts.sh"), name), settings);
    }
  }
}

TEST_CASE("with no broker, a write never reaches a hard link outside, and says so") {
  std::vector<Setting> settings;
  for (const auto user : users()) settings.push_back({"no-listener", user});
  run_everywhere({}, script("files/tools.sh") + "without_a_broker", settings);
}

TEST_CASE("changes made through the broker keep modes and links, and leave no litter") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    scratch.init_repository();
    check_script(scratch, R"sh(
      printf 'a\r\nb\r\n' >script; chmod 777 script; ln script "$OUT/twin"; ln -s "$W/script" link
      t edit '"path":"link","search_string":"a\nb","replace_string":"x\ny"'
      test "$(stat -c %a script) $(cat script "$OUT/twin")" = $'777 x\r\ny\r\na\r\nb\r'
      test -L link
      t write_file '"path":"new/deep/f","content":"text"'
      t copy_file '"source_path":"script","destination_path":"new/copy"'
      t move_file '"source_path":"new","destination_path":"other/moved"'
      test "$(find other -type f | sort | xargs)" = 'other/moved/copy other/moved/deep/f'
      chmod 444 other/moved/copy; chmod 555 other/moved/deep
      t write_file '"path":"other/moved/copy","content":""' | grep permission_denied
      t remove_dir '"path":"other","force":true'
      t delete_file '"path":"link"'
      test "$(git status --porcelain)" = '?? script'
    )sh");
  });
}

TEST_CASE("a draft is never what stands in the way of an allowed write") {
  const Scratch scratch(unprivileged());
  scratch.init_repository();
  check_script(scratch, R"sh(
    beneath tool --protect '**/.*' filesystem_write_file '{"path":"file","content":"new"}'
    hook='"path":".git/hooks/pre-commit","content":"true"'
    t write_file "$hook" | grep protected_path
    beneath run -- touch .git/hooks/pre-commit.beneath-draft 2>&1 | grep 'draft.: Permission denied'
    test ! -e .git/hooks/pre-commit.beneath-draft
    beneath tool --unprotect .git/hooks/pre-commit filesystem_write_file "{$hook}"
    test "$(cat file .git/hooks/pre-commit)" = newtrue
  )sh");
}

TEST_CASE("a search sees the ignore files and the index that lie outside the root") {
  for (const auto user : users()) {
    const Scratch scratch({.user = user});
    scratch.init_repository();
    check_script(scratch, R"sh(
      echo one >kept.o; git add kept.o; git commit -qm second; git worktree add -q "$OUT/tree"
      echo '*.o' >.git/info/exclude; mkdir -p ~/.config/git; echo '*.tmp' >~/.config/git/ignore
      cd "$OUT/tree"; echo one | tee built.o x.tmp new
      t grep '"pattern":"one"' | grep -F '"file:1: one\nkept.o:1: one\nnew:1: one"'
    )sh");
  }
}

}  // namespace
}  // namespace beneath::test
