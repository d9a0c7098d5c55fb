// The tools as users reach them, where the broker makes their changes and Landlock hides all but the root.

#include "common/base/text.hpp"
#include "tests/files/executor.hpp"

namespace beneath::test {
namespace {

void check_script(const Scratch& scratch, std::string_view script) {
  CHECK_EXIT(scratch.shell(cat(R"(set -ex; t() { beneath tool "filesystem_$1" "{$2}"; })", '\n', script)), 0);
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
    beneath run -- touch .git/hooks/pre-commit.beneath-draft || test $? = 1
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
