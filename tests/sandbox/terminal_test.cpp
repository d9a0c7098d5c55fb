#include "tests/support/terminal.hpp"

#include <unistd.h>

#include "common/base/text.hpp"

namespace beneath::test {
namespace {

// An interactive bash. What is awaited is always computed, so that the echo of the typed line cannot pass for it.
class Shell : public Terminal {
 public:
  explicit Shell(const Scratch& scratch)
      : Terminal(scratch.launch({"env", "PS1=outer:$?> ", "HISTFILE=", "bash", "--norc", "--noediting", "-i"})) {
    until("outer:0> ");
  }

  std::string enter(std::string_view line, std::string_view awaited) {
    type(cat(line, '\r'));
    return until(awaited);
  }
  // Runs `script` in the sandbox, once `preparation` is done.
  void start(std::string_view preparation, std::string_view script) {
    enter(cat("$S bash -c '", preparation, "; echo up-$((1+1)); ", script, "'"), "up-2");
  }
  void suspend() {
    type("\32");
    CHECK(contains(until("outer:148> "), "Stopped"));
  }
};

void on_every_terminal(const std::function<void(Shell&, const Scratch&)>& body) {
  in_every_setting([&](const Setting& setting) {
    const Scratch scratch(setting);
    Shell shell(scratch);
    body(shell, scratch);
    shell.type("exit 0\r");
    CHECK(shell.finish() == 0);
  });
}

TEST_CASE("a resize reaches the command") {
  on_every_terminal([](Shell& shell, const Scratch&) {
    shell.enter("$S stty size", "50 200\r\nouter:0> ");
    shell.start("trap \"stty size; exit 3\" WINCH", "while :; do sleep 0.02; done");
    shell.resize(31, 97);
    shell.until("31 97\r\nouter:3> ");
  });
}

TEST_CASE("Ctrl-C reaches the command once, and ends the shell's loop as it does without a sandbox") {
  on_every_terminal([](Shell& shell, const Scratch&) {
    shell.start("n=0; trap \"echo caught-\\$((++n))\" INT", "until ((n)); do sleep 0.02; done; sleep 0.1; exit $n");
    shell.type("\3");
    shell.until("outer:1> ");
    shell.enter("for n in 2 3; do $S sh -c \"echo up-$n; exec cat\"; done", "up-2");
    shell.type("\3");
    shell.until("outer:130> ");
  });
}

TEST_CASE("Ctrl-Z stops the whole job, and fg and bg continue it") {
  on_every_terminal([](Shell& shell, const Scratch& scratch) {
    // Not a trap in bash, which loses a signal that comes while the same trap runs.
    scratch.write("ws/count.pl", R"($| = 1; $SIG{CONT} = sub { print "again-", ++$n, "\n" }; print "again-0\n";
                                    select undef, undef, undef, 0.01 until -e "go")");
    shell.enter("$S bash -c 'perl count.pl; touch finished'", "again-0");
    for (int round = 1; round <= 2; ++round) {
      shell.suspend();
      shell.enter("fg", cat("again-", round));
      // At a person's pace: a Ctrl-Z in the same instant as fg can still be lost, and must be typed again.
      ::usleep(50'000);
    }
    shell.suspend();
    shell.enter("touch go; sleep 0.1; ls finished", "outer:2> ");
    shell.enter("bg; wait %1", "outer:0> ");
    CHECK(scratch.exists("ws/finished"));
  });
}

TEST_CASE("a program that stops itself stops the job") {
  on_every_terminal([](Shell& shell, const Scratch&) {
    // Editors signal their whole process group.
    for (const auto& [stop, prompt] :
         {std::pair("kill -TSTP $$", "outer:148> "), std::pair("kill -TSTP 0", "outer:148> "),
          std::pair("kill -STOP $$", "outer:147> ")}) {
      INFO(stop);
      shell.start(":", cat(stop, "; read -r code; exit $code"));
      shell.until(prompt);
      shell.enter("fg\r5", "outer:5> ");
    }
  });
}

TEST_CASE("a background job that reads the terminal waits for fg") {
  on_every_terminal([](Shell& shell, const Scratch&) {
    shell.enter("$S bash -c 'read -r code; exit $code' & wait $!", "outer:149> ");
    shell.enter("fg\r6", "outer:6> ");
  });
}

TEST_CASE("an interactive shell inside has job control, and gives the terminal back") {
  on_every_terminal([](Shell& shell, const Scratch&) {
    constexpr std::string_view kInner = "beneath run --env PS1=in\\ner:\\$?\\>\\  -- bash --norc --noediting -i";
    CHECK_FALSE(contains(shell.enter(kInner, "inner:0> "), "job control"));
    shell.enter("sh -c 'echo up-$((1+1)); exec sed -u y/abc/ABC/'", "up-2");
    shell.type("\32");
    shell.until("inner:148> ");
    shell.enter("fg\rcab", "CAB");
    shell.type("\3");
    shell.until("inner:130> ");
    shell.enter("exit 8", "outer:8> ");
    // A script has no job control with which to take the terminal back.
    shell.enter(cat("(", kInner, "; read -r code; exit $code)"), "inner:0> ");
    shell.enter("exit\r9", "outer:9> ");
  });
}

}  // namespace
}  // namespace beneath::test
