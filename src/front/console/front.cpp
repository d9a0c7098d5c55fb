#include "front/console/front.hpp"

#include <fcntl.h>
#include <poll.h>
#include <termios.h>

#include <array>
#include <chrono>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <utility>

#include "front/console/editor.hpp"

namespace beneath::console {
namespace {

using Clock = std::chrono::steady_clock;

// For this long after a line, what follows is left unread: pasted lines then run in order, as in a shell.
constexpr std::chrono::milliseconds kQuickTask{250};

int signal_pipe = -1;

void pass_on(int number) {
  const int saved = errno;
  const char byte = static_cast<char>(number);
  [[maybe_unused]] const ssize_t written = ::write(signal_pipe, &byte, 1);
  errno = saved;
}

// A handler, because an ignored or blocked signal would stay so in the helper.
void catch_signal(int number) { std::signal(number, pass_on); }

// Nothing at the end of the input. Of a line past the limit, only enough is kept to tell so.
std::optional<std::string> read_script_line() {
  std::string line;
  int c = 0;
  while ((c = ::getchar_unlocked()) != EOF && c != '\n') {
    if (line.size() <= kMaxJsonBytes + 1024) line += static_cast<char>(c);
  }
  if (c == EOF && line.empty()) return std::nullopt;
  if (line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

int run_script(Console& console) {
  while (!console.has_quit()) {
    if (pollfd news{console.task_fd(), POLLIN, 0}; news.fd >= 0) {
      if (::poll(&news, 1, -1) > 0) console.attend();
    } else if (const auto line = read_script_line()) {
      console.submit(*line);
    } else {
      break;
    }
  }
  return console.status();
}

class Terminal {
 public:
  Terminal(Console& console, int signals)
      : console_(console), signals_(signals), editor_([&](std::string_view text) { return console.complete(text); }) {}

  int run() {
    console_.greet();
    while (!console_.has_quit() && fatal_signal_ == 0 && (busy() || !input_ended_)) {
      // As in a shell, a running command has the screen to itself, until a key is pressed.
      const bool prompting = !busy() || console_.is_asking() || !editor_.draft.text.empty();
      if (prompting || wait_for_key()) edit();
      take_signals();
      if (busy()) attend();
    }
    return fatal_signal_ == 0 ? 0 : 128 + fatal_signal_;
  }

 private:
  bool busy() const { return console_.task_fd() >= 0; }

  bool wait_for_key() const {
    const auto hush = std::chrono::ceil<std::chrono::milliseconds>(entered_ + kQuickTask - Clock::now()).count();
    std::array<pollfd, 3> fds{
        {{hush > 0 || input_ended_ ? -1 : STDIN_FILENO, POLLIN}, {signals_, POLLIN}, {console_.task_fd(), POLLIN}}};
    ::poll(fds.data(), fds.size(), hush > 0 ? static_cast<int>(hush) : -1);
    return fds[0].revents != 0;
  }

  void edit() {
    console_.end_line();
    editor_.use_history(console_.history_file());
    const Editor::End end = editor_.read(console_.prompt(), std::array{signals_, console_.task_fd()});
    if (end == Editor::End::end_of_input) {
      std::puts("");
      console_.is_asking() ? console_.submit("no") : void(input_ended_ = true);
    } else if (end == Editor::End::line) {
      if (!console_.is_asking()) editor_.remember(editor_.line());
      const bool was_idle = !busy() || console_.is_asking();
      console_.submit(editor_.line());
      if (was_idle) entered_ = Clock::now();
    }
    if (!console_.is_asking() && !set_aside_.text.empty()) editor_.draft = std::exchange(set_aside_, {});
  }

  void attend() {
    const bool was_asking = console_.is_asking();
    console_.attend(!editor_.draft.text.empty());
    if (was_asking || !console_.is_asking()) return;
    // Nothing typed before the question may pass for its answer.
    set_aside_ = std::exchange(editor_.draft, {});
    ::tcflush(STDIN_FILENO, TCIFLUSH);
  }

  void take_signals() {
    for (char number = 0; ::read(signals_, &number, 1) == 1;) {
      if (number == SIGINT) {
        if (!busy()) std::printf("%s%ls^C\n", console_.prompt().c_str(), editor_.draft.text.c_str());
        editor_.draft = set_aside_ = {};
        console_.interrupt();
      } else if (number == SIGTSTP) {
        editor_.hold_terminal(false);
        std::signal(SIGTSTP, SIG_DFL);
        std::raise(SIGTSTP);
        catch_signal(SIGTSTP);
        editor_.hold_terminal(true);
        editor_.resized();
      } else if (number == SIGWINCH) {
        editor_.resized();
      } else if (number != SIGPIPE) {
        fatal_signal_ = static_cast<unsigned char>(number);
      }
    }
  }

  Console& console_;
  const int signals_;
  Editor editor_;
  Editor::Draft set_aside_;
  Clock::time_point entered_;
  bool input_ended_ = false;
  int fatal_signal_ = 0;
};

Result<int> run_terminal(Console& console) {
  // Never closed, since a signal may come at any time.
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return fail_errno("cannot make a pipe");
  signal_pipe = ends[1];
  for (const int number : {SIGINT, SIGTSTP, SIGWINCH, SIGTERM, SIGHUP, SIGQUIT}) catch_signal(number);
  // All that is printed is UTF-8, whatever LANG says, and without such a locale libedit drops what is not ASCII.
  if (std::setlocale(LC_CTYPE, "C.UTF-8") == nullptr) std::setlocale(LC_CTYPE, "");
  return Terminal(console, ends[0]).run();
}

}  // namespace

Result<int> serve(RuntimeBundle& bundle) {
  catch_signal(SIGPIPE);
  const bool interactive = ::isatty(STDIN_FILENO) == 1 && ::isatty(STDOUT_FILENO) == 1;
  Console console(bundle, interactive);
  const int status = interactive ? TRY(run_terminal(console)) : run_script(console);
  if (console.output_error()) return Failure(*console.output_error());
  return status;
}

}  // namespace beneath::console
