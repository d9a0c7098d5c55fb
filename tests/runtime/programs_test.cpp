#include <cstdlib>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "tests/runtime/support.hpp"
#include "tests/support/jobs.hpp"

namespace beneath::test {
namespace {

Finished tool(const Scratch& scratch, std::vector<std::string> words, const std::string& input = "") {
  words.insert(words.begin(), {program("beneath"), "tool"});
  return scratch.run(std::move(words), input);
}

TEST_CASE("beneath tool runs file tools and commands in every setting") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    scratch.write("out/secret", "decoy");
    CHECK_EXIT(tool(scratch, {"--session", "new", "filesystem_write_file", "-"}, R"({"path":"a/b","content":"é\n"})"),
               0);
    CHECK(scratch.read("ws/a/b") == "é\n");
    const Finished read = tool(scratch, {"bash", R"({"command":"cat b >/dev/stdout","workdir":"a"})"});
    CHECK_EXIT(read, 0);
    CHECK(read.out.starts_with(R"({"ok":true,"code":"ok","content":"é\n","metadata":{"exit_code":0,)"));

    const std::string escape = "cat ../out/secret; echo x > ../out/new";
    const Finished denied = tool(scratch, {"bash", cat(R"({"command":")", escape, "\"}")});
    CHECK_EXIT(denied, 1);
    CHECK((was_barred(denied.out, "out/secret") && was_barred(denied.out, "out/new")));
    CHECK_FALSE((contains(denied.out, "decoy") || scratch.exists("out/new")));
    CHECK((scratch.shell(escape).out == "decoy" && scratch.exists("out/new")));
  });
}

TEST_CASE("beneath tool and beneath mcp work inside another Beneath with no flags") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    scratch.init_repository();
    scratch.write("ws/requests", R"({"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"filesystem_edit",)"
                                 R"("arguments":{"path":"file","search_string":"one","replace_string":"two"}}})");
    const Finished nested = scratch.confined(
        cat("set -e; B=", shell_quote(program("beneath")), R"(; env -i HOME="$HOME" PATH="$PATH" $B mcp < requests; )",
            R"($B tool bash '{"command":"git commit -qam second && touch .git/hooks/pre-commit"}')"));
    CHECK_EXIT(nested, 1);
    CHECK(contains(nested.out, "pre-commit': Permission denied"));
    CHECK_FALSE(contains(nested.out, "history_error"));
    CHECK(scratch.shell("git show HEAD:file").out == "two\n");
    CHECK_FALSE(scratch.exists("ws/.git/hooks/pre-commit"));
  });
}

TEST_CASE("as root on another user's workspace, the tools act as that user") {
  if (users().size() < 2) return;
  const Scratch scratch({.user = users()[1]});
  const Scratch roots_own;
  const std::string flags = cat("beneath tool --root ", scratch.root, " --session new ");
  const Finished done = roots_own.shell(cat(flags, R"(filesystem_write_file '{"path":"a","content":""}' && )", flags,
                                            R"(bash '{"command":"touch b; echo > /dev/stderr"}' && stat -c %u )",
                                            scratch.root, "/[ab] >&2"));
  CHECK_EXIT(done, 0);
  CHECK_FALSE(contains(done.out, "history_error"));
  CHECK(done.err == cat(*users()[1], '\n', *users()[1], '\n'));
}

TEST_CASE("the sessions, state and config that each release stored still open") {
  const std::string directory = BENEATH_SOURCE_DIR "/tests/runtime/stored";
  int releases = 0;
  for (const DirEntry& entry : must(list_directory(AT_FDCWD, directory))) {
    if (!entry.name.ends_with(".tar.gz")) continue;
    INFO(entry.name);
    // The sources may lie where an ordinary user cannot read.
    const Scratch shared;
    shared.write("archive", must(read_file(AT_FDCWD, cat(directory, '/', entry.name), 1 << 20)));
    run_everywhere({"env", cat("ARCHIVE=", shared.top, "/archive")}, script("runtime/stored.sh"));
    ++releases;
  }
  CHECK(releases > 0);
}

TEST_CASE("beneath tool tells no from bad usage") {
  const Scratch scratch;
  CHECK_EXIT(tool(scratch, {"filesystem_read_file", R"({"path":"absent"})"}), 1);
  CHECK_EXIT(tool(scratch, {"filesystem_read_file", "{}"}), 1);
  CHECK_EXIT(tool(scratch, {"filesystem_read_file", "{"}), 2);
  CHECK_EXIT(tool(scratch, {"filesystem_read_file"}), 2);
  CHECK_EXIT(tool(scratch, {"read", "{}"}), 2);
  CHECK_EXIT(tool(scratch, {"--root", "absent", "bash", R"({"command":"true"})"}), 2);
  CHECK(contains(tool(scratch, {"bash", "-"}, std::string(17 << 20, ' ')).out, R"("code":"too_large")"));
  CHECK(contains(tool(scratch, {"bash", R"({"command":"true","background":true})"}).out, "would end with this call"));
  CHECK(contains(tool(scratch, {"--help"}).out, "source_path, destination_path, overwrite?"));
  CHECK(contains(tool(scratch, {"bash", "--help"}).out, "timeout_seconds (a number)"));
}

TEST_CASE("--read-only, --timeout, --report and the config's rules apply to tools") {
  const Scratch scratch;
  const std::string write = R"({"path":"a","content":""})";
  CHECK(contains(tool(scratch, {"--read-only", "filesystem_write_file", write}).out, R"("rule":"--read-only")"));
  CHECK(contains(tool(scratch, {"--read-only", "bash", R"({"command":"touch a"})"}).out, "run without --read-only"));
  CHECK_EXIT(tool(scratch, {"--read-only", "filesystem_list_dir", R"({"path":"."})"}), 0);
  CHECK_FALSE(scratch.exists("ws/a"));
  CHECK(contains(tool(scratch, {"--timeout", "0.1", "bash", R"({"command":"sleep 600","timeout_seconds":900})"}).out,
                 R"("code":"timed_out")"));

  tool(scratch, {"--report", "../out/report", "bash", R"({"command":"touch .envrc"})"});
  CHECK(contains(scratch.read("out/report"), ".envrc"));
  tool(scratch, {"--report", "../out/report", "filesystem_create_dir", R"({"path":"../made"})"});
  CHECK(contains(scratch.read("out/report"), scratch.top + "/made"));

  CHECK_EXIT(tool(scratch, {"filesystem_write_file", write}), 0);
  scratch.write("home/.config/beneath/config.json", R"({"rules":[{"decision":"ask","action":"write"}]})");
  CHECK(contains(tool(scratch, {"filesystem_write_file", write}).out, R"("code":"approval_required")"));
}

TEST_CASE("the example builds against the installed library, runs a tool and rebuilds") {
  const Scratch scratch;
  // Outside scripts/test there is no installation, but the build directory has an "uninstalled" pkg-config file.
  const char* prefix = std::getenv("BENEATH_PREFIX");
  const std::string top = prefix != nullptr ? prefix : program("beneath") + "/..";
  const Finished done = scratch.shell(cat(
      "set -e; cp " BENEATH_SOURCE_DIR "/examples/switch_workspace.cpp ../home; cd ../home\n",
      "export PKG_CONFIG_PATH=$(dirname $(find $(realpath -m ", shell_quote(top), ") -name '",
      prefix != nullptr ? "beneath.pc" : "beneath-uninstalled.pc", "'))\n",
      "g++ " BENEATH_SANITIZER_FLAG
      " -std=c++20 -Wall -Wextra -Werror switch_workspace.cpp $(pkg-config --cflags --libs beneath) -o example\n",
      "./example $W $OUT ", prefix != nullptr ? "$(pkg-config --variable=helper beneath)" : program("sandbox-helper")));
  CHECK_EXIT(done, 0);
  CHECK(scratch.read("ws/note.txt") == "first\n");
  CHECK(scratch.read("out/note.txt") == "second\n");
  CHECK(contains(done.out, R"("code":"outside_workspace")"));
}

}  // namespace
}  // namespace beneath::test
