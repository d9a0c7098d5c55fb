#include <sqlite3.h>

#include "common/base/text.hpp"
#include "tests/support/terminal.hpp"

using namespace beneath;
using namespace beneath::test;

namespace {

// `beneath console` on a pseudo-terminal of its own.
class Screen : public Terminal {
 public:
  explicit Screen(const Scratch& scratch) : Terminal(scratch.launch({"beneath", "console"})) {}

  // Presses Enter after `keys`, and returns what follows the line, with the next idle prompt.
  std::string enter(std::string_view keys) {
    type(cat(keys, '\r'));
    until("\n");
    return idle();
  }
  std::string idle() {
    std::string seen = until("]> ");
    while (seen.ends_with("busy]> ")) seen += until("]> ");
    return seen;
  }

  int leave() {
    type("\4");
    return finish();
  }
};

std::string session_in(const std::string& prompt) {
  const std::size_t open = prompt.rfind(" [") + 2;
  return prompt.substr(open, prompt.rfind(']') - open);
}

// Two repositories: ws, and out beside it.
void make_workspaces(const Scratch& scratch) {
  scratch.init_repository();
  scratch.write("ws/sub/apple.txt", "from the first\n");
  scratch.write("out/apricot.txt", "from the second\n");
  CHECK_EXIT(scratch.shell("git init -q $OUT"), 0);
}

}  // namespace

#define CHECK_SHOWS(text, part)                                   \
  do {                                                            \
    const std::string& shown = (text);                            \
    CHECK_MESSAGE(contains(shown, part), printable(shown, "\n")); \
  } while (false)

TEST_CASE("on a terminal: both kinds of /cwd, the busy refusal, completion, and resuming after a restart") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    make_workspaces(scratch);
    std::string first;
    {
      Screen screen(scratch);
      first = session_in(screen.idle());
      CHECK_SHOWS(screen.enter("/rea\tsu\ta\t"), "from the first");
      CHECK_SHOWS(screen.enter("/cwd s\t"), cat("ws:sub [", first, "]> "));
      CHECK_SHOWS(screen.enter("cat ap\t"), "from the first");
      CHECK_SHOWS(screen.enter("/history"), "filesystem_read_file sub/apple.txt");
      CHECK_SHOWS(screen.enter("/cwd /no/such/place"), cat("ws:sub [", first, "]> "));

      screen.type("echo $((6*7)); sleep 600\r");
      screen.until("42\r\n");
      screen.type("/cwd ../../out\r");
      screen.until("busy: `echo $((6*7)); sleep 600` is still running");
      screen.type("touch queued\r");
      screen.until("(queued");
      screen.type("\3");
      CHECK_SHOWS(screen.idle(), "cancelled");
      CHECK_FALSE(scratch.exists("ws/sub/queued"));

      const std::string switched = screen.enter("/cwd ../../ou\t");
      CHECK_SHOWS(switched, "out:. [");
      CHECK(session_in(switched) != first);
      CHECK_SHOWS(screen.enter("\20/sessions"), "No sessions");  // Ctrl-P has no line to bring back.
      CHECK_SHOWS(screen.enter("/resume " + first), "no such session");
      CHECK_SHOWS(screen.enter("cat ap\t"), "from the second");
      CHECK_SHOWS(screen.enter("touch new ../ws/new"), "(exit code 1)");
      CHECK(scratch.exists("out/new"));
      CHECK_FALSE(scratch.exists("ws/new"));
      CHECK(screen.leave() == 0);
    }
    Screen screen(scratch);
    CHECK(session_in(screen.idle()) != first);
    CHECK_FALSE(contains(screen.enter("/sessions"), "apricot"));
    const std::string resumed = screen.enter("/resume");
    CHECK_SHOWS(resumed, "cat apple.txt");
    CHECK_SHOWS(resumed, cat("ws:sub [", first, "]> "));
    screen.type("\22cat a");  // Ctrl-R
    screen.until("ple.txt");
    screen.type("\r");
    screen.until("from the first");
  });
}

TEST_CASE("a question is a prompt, and 'always' ends with the workspace") {
  const Scratch scratch;
  make_workspaces(scratch);
  scratch.write("home/.config/beneath/config.json", R"({"rules": [{"decision": "ask", "tool": "bash"}]})");
  Screen screen(scratch);
  screen.idle();
  const auto answer = [&](std::string_view keys) {
    screen.type("echo x >>log\r");
    CHECK_SHOWS(screen.until("Allow? "), "execute: echo x >>log");
    screen.type(keys);
    return screen.idle();
  };
  CHECK_SHOWS(answer("\r"), "permission_denied");
  answer("\3");
  CHECK_FALSE(scratch.exists("ws/log"));
  answer("y\r");
  answer("a\r");
  screen.enter("echo x >>log");
  CHECK(scratch.read("ws/log") == "x\nx\nx\n");
  screen.enter("/cwd ../out");
  answer("n\r");
  CHECK_FALSE(scratch.exists("out/log"));

  CHECK_SHOWS(scratch.run({"beneath", "console"}, "touch piped\ny\n").out, "approval_required");
  CHECK_FALSE(scratch.exists("ws/piped"));
}

TEST_CASE("a line being typed and a command's output do not break each other") {
  const Scratch scratch;
  Screen screen(scratch);
  screen.idle();
  screen.type("until [ -e go ]; do sleep 0.02; done; printf 'caf\\303'; sleep 0.1; printf '\\251\\n'\r/c");
  screen.until("busy]> /c");
  scratch.write("ws/go", "");
  screen.until("café\r\n");
  screen.idle();
  screen.type("wd\r");
  screen.until("workdir    .");
}

TEST_CASE("/cwd is refused during a compaction") {
  const Scratch scratch;
  make_workspaces(scratch);
  Screen screen(scratch);
  screen.idle();
  for (int i = 0; i < 12; ++i) screen.enter("seq 500");

  // The compaction lasts for as long as the test holds the store.
  const std::string store(trim(scratch.shell("find ~ -name sessions.db").out));
  sqlite3* database = nullptr;
  REQUIRE(::sqlite3_open_v2(store.c_str(), &database, SQLITE_OPEN_READWRITE, nullptr) == SQLITE_OK);
  REQUIRE(::sqlite3_exec(database, "BEGIN IMMEDIATE", nullptr, nullptr, nullptr) == SQLITE_OK);
  screen.type("/compact\r/cwd ../out\r");
  screen.until("busy: the compaction is still running");
  ::sqlite3_close(database);
  CHECK_SHOWS(screen.idle(), "Compacted 2 calls");
  CHECK_SHOWS(screen.enter("/cwd ../out"), "out:. [");
}

TEST_CASE("names with escapes and invalid UTF-8 are shown as text, and can be completed") {
  const Scratch scratch;
  scratch.write("ws/a\033]0;x\7\xff é/f", "red \033[31m\n");
  scratch.write("ws/ab", "");
  Screen screen(scratch);
  screen.idle();
  screen.type("cat a\t");
  std::string all = screen.until("ab");
  screen.idle();
  all += screen.enter("\25ls; rm ab");  // Ctrl-U
  all += screen.enter("/read a\t\t");
  CHECK_SHOWS(all, "red \\x1b[31m");
  all += screen.enter("/cwd a\t");
  CHECK_SHOWS(all, "ws:a\\x1b]0;x\\x07\\xff é [");
  for (const auto* raw : {"\033]", "\033[31m", "\xff"}) CHECK_FALSE(contains(all, raw));
}

TEST_CASE("piped lines run one after another, each to its end") {
  const Scratch scratch;
  make_workspaces(scratch);
  const auto run = [&](const std::string& lines) { return scratch.run({"beneath", "console", "sub"}, lines); };
  Finished finished = run("\xef\xbb\xbfsleep 0.4; /bin/echo one\r\n\r\n/cwd ../../out\r\n/bin/cat ap*\r\nexit 3");
  CHECK(finished.out ==
        cat("one\nNow confined to ", scratch.outside, ", in a new session.\nfrom the second\n(exit code 3)\n"));
  CHECK(finished.exit_code == 3);

  finished = run(cat("/tool bash {\n/nope\n/read\n/grep 'a\n", std::string(17 << 20, 'x'), "\n/check ../out/f\n",
                     R"(/tool filesystem_write_file {"path": "n", "content": "Needle\n"})",
                     "\n/grep -iE 'n.*dle$'\n/glob **/*.txt\n/cwd\n"));
  for (const auto* part : {"invalid_arguments", "no command /nope", "usage: /read", "not closed", "too_large",
                           "outside_workspace", "n:1: Needle", "sub/apple.txt\n", "workdir    sub\n"}) {
    CHECK_SHOWS(finished.out, part);
  }
  CHECK_EXIT(finished, 0);

  finished = scratch.shell("echo yes | beneath console | head -n 1");
  CHECK(finished.out == "y\n");
  CHECK_SHOWS(finished.err, "cannot write to standard output");
  CHECK_EXIT(scratch.shell("beneath console /no/such/place"), 2);
}

TEST_CASE("background jobs are started, read and stopped, and end with the workspace") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    make_workspaces(scratch);
    Screen screen(scratch);
    screen.idle();
    CHECK_SHOWS(screen.enter("/bg echo $((6 * 7)); touch ready; sleep 600"), "started job 1");
    CHECK(eventually([&] { return contains(screen.enter("/job 1"), "42"); }));
    CHECK_SHOWS(screen.enter("/job"), "job 1 is running: echo");
    CHECK_SHOWS(screen.enter("/stop 1"), "job 1 was stopped");
    screen.enter("/bg echo $((6 * 8)); exit 3");
    CHECK_SHOWS(screen.enter(R"(/tool job {"id": 2, "wait_seconds": 50})"),
                "48\r\nbeneath: job 2 has ended with exit code 3");

    screen.enter("/bg flock lock sh -c 'touch held; sleep 600'");
    REQUIRE(eventually([&] { return scratch.exists("ws/held"); }));
    CHECK_EXIT(scratch.shell("flock -n -E 7 lock true"), 7);
    screen.enter("/cwd " + scratch.outside);
    CHECK_EXIT(scratch.shell("flock -n -E 7 lock true"), 0);
    CHECK_SHOWS(screen.enter("/job"), "no jobs");

    // The way on from a root that has been replaced.
    CHECK_EXIT(scratch.shell("mv $OUT $OUT.bak; git init -q $OUT"), 0);
    CHECK_SHOWS(screen.enter("touch made"), "invalid_root");
    CHECK_SHOWS(screen.enter("/cwd ."), "Now confined to");
    screen.enter("touch made");
    CHECK((scratch.exists("out/made") && !scratch.exists("out.bak/made")));
    CHECK(screen.leave() == 0);
  });
}
