#include <climits>

#include "common/base/text.hpp"
#include "tests/paths/answer.hpp"

namespace beneath::test {
namespace {

struct Row {
  std::string path;
  Operation operation;
  std::string expected;
};

struct Tree : Scratch {
  Tree() {
    for (const char* file : {"ws/file", "ws/a/b/deep", "ws/~", "ws/back\\slash", "ws/ spaced ", "ws/...", "ws2/f",
                             "out/secret", "out/dir/inner"}) {
      write(file, "");
    }
    symlink("a/b", "ws/down");
    symlink("file", "ws/to-file");
    symlink(root + "/a", "ws/absolute");
    symlink("../ws/file", "ws/returns");
    symlink(".", "ws/here");
    symlink("a/new", "ws/dangling");
    symlink("../out", "ws/exit");
    symlink("exit/secret", "ws/chain");
    symlink(outside + "/new", "ws/dangling-out");
    symlink("loop", "ws/loop");
    symlink("loop", "out/loop");
    symlink("dir/../../ws", "out/alias");
    symlink("ws", "alias");
  }

  void expect(const std::vector<Row>& rows) const {
    const WorkspaceSandbox sandbox = sandbox_of(*this);
    for (const Row& row : rows) {
      INFO(name_of(row.operation), " ", row.path.substr(0, 100));
      CHECK(answer(sandbox, row.path, row.operation) == row.expected);
    }
  }
};

TEST_CASE_FIXTURE(Tree, "ordinary paths") {
  expect({
      {".", Operation::read, "=."},
      {"file", Operation::read, "=file"},
      {"./a//b/./deep", Operation::read, "=a/b/deep"},
      {"a/", Operation::chdir, "=a"},
      {"~", Operation::read, "invalid_path"},
      {"./~", Operation::read, "=~"},
      {"back\\slash", Operation::read, "=back\\slash"},
      {" spaced ", Operation::read, "= spaced "},
      {"...", Operation::read, "=..."},
      {"spaced", Operation::read, "not_found"},
      {"..\\out", Operation::read, "not_found"},
      {"file", Operation::chdir, "not_a_directory"},
      {"file/", Operation::read, "not_a_directory"},
      {"file/new", Operation::write, "not_a_directory"},
      {"none", Operation::chdir, "not_found"},
      {"x/./y//new", Operation::write, "=x/y/new"},
      {"new/", Operation::write, "is_a_directory"},
      {"x/y/", Operation::make_directory, "=x/y"},
  });
}

TEST_CASE_FIXTURE(Tree, "traversal and absolute paths") {
  expect({
      {"a/../file", Operation::read, "=file"},
      {"../ws/file", Operation::read, "=file"},
      {"../../../../../../../../../.." + root, Operation::chdir, "=."},
      {root + "/a/new", Operation::write, "=a/new"},
      {top + "/alias/file", Operation::read, "=file"},
      {outside + "/alias/file", Operation::read, "=file"},
      {"..", Operation::chdir, "outside_workspace"},
      {"/", Operation::read, "outside_workspace"},
      {"a/../../out/secret", Operation::read, "outside_workspace"},
      {root + "2/f", Operation::read, "outside_workspace"},
      {root + "/../out/new", Operation::write, "outside_workspace"},
      {"absolute/../../out", Operation::read, "outside_workspace"},
      {"none/../file", Operation::read, "not_found"},
      {"none/../../out/new", Operation::write, "not_found"},
      {"file/../file", Operation::read, "not_a_directory"},
  });
}

TEST_CASE_FIXTURE(Tree, "links") {
  expect({
      {"down/deep", Operation::read, "=a/b/deep"},
      {"down/..", Operation::chdir, "=a"},
      {"down/new", Operation::write, "=a/b/new"},
      {"to-file", Operation::write, "=file"},
      {"absolute/b", Operation::read, "=a/b"},
      {"returns", Operation::read, "=file"},
      {"dangling", Operation::write, "=a/new"},
      {"dangling", Operation::read, "not_found"},
      {"exit", Operation::chdir, "symlink_escape"},
      {"exit/secret", Operation::read, "symlink_escape"},
      {"exit/x/y/new", Operation::write, "symlink_escape"},
      {"exit/new", Operation::make_directory, "symlink_escape"},
      {"exit/..", Operation::read, "symlink_escape"},
      {"here/..", Operation::read, "symlink_escape"},
      {"chain", Operation::read, "symlink_escape"},
      {"dangling-out", Operation::write, "symlink_escape"},
      {"loop", Operation::read, "symlink_loop"},
      {"loop/new", Operation::write, "symlink_loop"},
  });
  const Error error = sandbox_of(*this).check("chain", Operation::read).error();
  CHECK(error.context ==
        std::map<std::string, std::string>{
            {"path", "chain"}, {"root", root}, {"operation", "read"}, {"link", "exit"}, {"target", "../out"}});
}

TEST_CASE_FIXTURE(Tree, "forty links resolve, and one more is a loop") {
  std::string path = "file";
  for (int i = 0; i < 40; ++i) path.insert(0, "here/");
  expect({{path, Operation::read, "=file"}, {"here/" + path, Operation::read, "symlink_loop"}});
}

TEST_CASE_FIXTURE(Tree, "removing and moving act on the entry itself") {
  expect({
      {"exit", Operation::remove, "=exit"},
      {"loop", Operation::remove, "=loop"},
      {"down/deep", Operation::remove, "=a/b/deep"},
      {"a/", Operation::remove, "=a"},
      {"down/", Operation::remove, "not_a_directory"},
      {"down/.", Operation::remove, "invalid_path"},
      {"a/b/..", Operation::remove, "invalid_path"},
      {".", Operation::remove, "invalid_path"},
      {root, Operation::remove, "invalid_path"},
      {"../alias", Operation::remove, "outside_workspace"},
      {"exit/secret", Operation::remove, "symlink_escape"},
      {"none", Operation::remove, "not_found"},
  });
  const WorkspaceSandbox sandbox = sandbox_of(*this);
  const auto move = [&](const char* from, const char* to) {
    const auto checked = sandbox.check_move(from, to);
    return checked ? cat(checked->source.relative(), '>', checked->destination.relative())
                   : cat(name_of(checked.error().code));
  };
  CHECK(move("exit", "down/x/y") == "exit>a/b/x/y");
  CHECK(move("file", "dangling-out") == "file>dangling-out");
  CHECK(move("a", "new/") == "a>new");
  CHECK(move("file", "new/") == "not_a_directory");
  CHECK(move("file", "exit/new") == "symlink_escape");
  CHECK(move("../out/secret", "new") == "outside_workspace");
  CHECK(move(".", "new") == "invalid_path");
  CHECK(move("a", ".") == "invalid_path");
  CHECK(move("file", ".envrc") == "protected_path");
}

TEST_CASE_FIXTURE(Tree, "what exists outside makes no difference to the answer") {
  const WorkspaceSandbox sandbox = sandbox_of(*this);
  for (const std::string& way_out : {outside + "/", std::string("../out/"), std::string("exit/")}) {
    for (const char* rest : {"", "/", "/inner", "/..", "/../../ws/file"}) {
      for (const Operation operation : {Operation::read, Operation::write, Operation::chdir, Operation::remove}) {
        const auto told = [&](const std::string& name) {
          Trace trace;
          const std::string path = way_out + name + rest;
          const auto checked = sandbox.check(path, operation, &trace);
          REQUIRE(!checked);
          CHECK((checked.error().code == Code::outside_workspace || checked.error().code == Code::symlink_escape));
          return cat(name_of(checked.error().code), checked.error().message.substr(path.size()), trace.steps.size());
        };
        INFO(way_out, "NAME", rest);
        for (const char* name : {"secret", "dir", "loop"}) CHECK(told(name) == told("none"));
        CHECK(told(std::string(NAME_MAX + 1, 'x')) == told("none"));
      }
    }
  }
}

TEST_CASE_FIXTURE(Tree, "bad input") {
  const std::string longest(NAME_MAX, 'x');
  expect({
      {"", Operation::read, "not_found"},
      {"", Operation::write, "not_found"},
      {std::string("file\0/../../out", 15), Operation::read, "invalid_path"},
      {longest, Operation::write, "=" + longest},
      {longest + "x", Operation::read, "invalid_path"},
      {"new/x" + longest, Operation::write, "invalid_path"},
      {"." + std::string(PATH_MAX - 2, '/'), Operation::read, "=."},
      {"." + std::string(PATH_MAX - 1, '/'), Operation::read, "invalid_path"},
  });
  CHECK(sandbox_of(*this).check(std::string(1 << 20, 'x'), Operation::read).error().message.size() < 100);
  for (const std::string& bad : {root + "/none", root + "/file", top + "/alias", std::string("ws")}) {
    CHECK(name_of(WorkspaceSandbox::make({bad}).error().code) == "invalid_root");
  }
}

TEST_CASE_FIXTURE(Tree, "the top of the filesystem can be a root") {
  const WorkspaceSandbox sandbox = must(WorkspaceSandbox::make({"/"}));
  CHECK(answer(sandbox, "../..", Operation::read) == "=.");
  CHECK(answer(sandbox, root + "/absolute/../exit", Operation::read) == "=" + outside.substr(1));
}

TEST_CASE_FIXTURE(Tree, "protected names are refused by any route") {
  write("ws/.vscode/tasks.json", "");
  symlink(".vscode", "ws/editor");
  expect({
      {".vscode/tasks.json", Operation::read, "=.vscode/tasks.json"},
      {".vscode/other.json", Operation::write, "=.vscode/other.json"},
      {".mcp.json", Operation::write, "protected_path"},
      {".mcp.json/x", Operation::write, "protected_path"},
      {".codex", Operation::make_directory, "=.codex"},
      {"a/.git/config", Operation::make_directory, "protected_path"},
      {"editor/tasks.json", Operation::write, "protected_path"},
      {"a/.git/hooks/pre-commit", Operation::write, "protected_path"},
      {".vscode", Operation::remove, "protected_path"},
      {"editor", Operation::remove, "=editor"},
  });
  const auto chosen = must(WorkspaceSandbox::make({.root = root, .protect = {"**/deep"}, .unprotect = {".mcp.json"}}));
  CHECK(answer(chosen, ".mcp.json", Operation::write) == "=.mcp.json");
  CHECK(contains(chosen.check("a", Operation::remove).error().message, "--unprotect a/b/deep"));
  CHECK(chosen.check_move("a", "moved").error().code == Code::protected_path);
}

TEST_CASE_FIXTURE(Tree, "a name in another Unicode form is suggested") {
  const std::string composed = "caf\u00e9";
  const std::string decomposed = "cafe\u0301";
  write(cat("ws/", decomposed, "/menu/", decomposed), "");
  write("ws/a/" + composed, "");
  const auto suggestion = [&](const std::string& path) {
    Error error = sandbox_of(*this).check(path, Operation::read).error();
    CHECK(name_of(error.code) == "not_found");
    CHECK(contains(error.message, error.context["suggestion"]));
    return error.context["suggestion"];
  };
  CHECK(suggestion(cat(composed, "/menu/", composed)) == cat(decomposed, "/menu/", decomposed));
  CHECK(suggestion("a/" + decomposed) == "a/" + composed);
  CHECK(suggestion(composed + "/none").empty());
  CHECK(suggestion("caf\xe9").empty());
}

}  // namespace
}  // namespace beneath::test
