#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "beneath/bundle.hpp"
#include "common/base/error.hpp"
#include "front/console/task.hpp"

namespace beneath::console {

// What Tab does.
struct Completion {
  std::string insertion;
  std::vector<std::string> choices;  // To show, when there is nothing to insert.
};

// Carries out lines and writes to standard output. It reads nothing itself: a front feeds it.
class Console {
 public:
  Console(RuntimeBundle& bundle, bool interactive);

  void greet();
  std::string prompt() const;
  // A line that has to wait for the running task is queued.
  void submit(const std::string& line);
  Completion complete(std::string_view before_cursor) const;
  std::string history_file() const;

  // -1 while nothing runs. When it is readable, call attend().
  int task_fd() const { return task_ ? task_->fd() : -1; }
  // Above a prompt there is room only for `whole_lines` of output.
  void attend(bool whole_lines = false);
  // Cancels the task, and forgets the lines that wait for it.
  void interrupt();
  // If so, the next line is the answer.
  bool is_asking() const { return asking_; }
  // Makes room for a prompt after output that stopped in the middle of a line.
  void end_line();

  bool has_quit() const { return quit_; }
  // Of the latest line.
  int status() const { return status_; }
  const std::optional<Error>& output_error() const { return output_error_; }

 private:
  struct Arguments {
    std::string_view text;           // As typed.
    std::vector<std::string> words;  // Without the options.
    std::string options;             // One letter each.
  };
  enum class Operand { none, file, directory, tool, session };
  struct Command {
    std::string_view name;
    std::string_view usage;
    std::string_view summary;
    Result<> (Console::*run)(const Arguments&);
    Operand operand = Operand::none;
    std::size_t least = 0;
    std::size_t most = 0;
    bool waits = true;  // For the running task.
    std::string_view options;
  };
  static std::span<const Command> commands();
  static const Command* find_command(std::string_view name);

  void execute(std::string_view line);
  Result<> run_command(std::string_view name, std::string_view text);
  Result<> start_task(std::string what, Task::Body body);
  Result<> call(std::string_view tool, Fields arguments);
  enum class Hold { nothing, undecided_bytes, unfinished_line };
  void show_output(std::string_view bytes, Hold hold = Hold::nothing);
  void show_result(const ToolResult& result);
  void ask(const Question& question);
  void take_answer(std::string_view line);
  std::vector<std::string> candidates(Operand operand, const std::string& typed) const;

  Result<> cwd(const Arguments& arguments);
  Result<> read(const Arguments& arguments);
  Result<> grep(const Arguments& arguments);
  Result<> glob(const Arguments& arguments);
  Result<> tool(const Arguments& arguments);
  Result<> background(const Arguments& arguments);
  Result<> job(const Arguments& arguments);
  Result<> stop(const Arguments& arguments);
  Result<> check(const Arguments& arguments);
  Result<> changes(const Arguments& arguments);
  Result<> undo(const Arguments& arguments);
  Result<> sessions(const Arguments& arguments);
  Result<> resume(const Arguments& arguments);
  Result<> history(const Arguments& arguments);
  Result<> new_session(const Arguments& arguments);
  Result<> compact(const Arguments& arguments);
  Result<> help(const Arguments& arguments);
  Result<> quit(const Arguments& arguments);

  void enter(std::string session);
  void refresh_workdir();
  void say_where();
  // One line, in which even a newline is shown as text.
  void say(std::string_view text);
  void write(std::string_view safe_text);

  RuntimeBundle& bundle_;
  const bool interactive_;
  std::string session_;
  std::string workdir_;

  std::unique_ptr<Task> task_;
  std::string running_;    // What the task is, for a person.
  std::string afterword_;  // To say when it has ended.
  std::string unshown_;    // The end of its output, which the next piece may complete.
  bool asking_ = false;
  std::deque<std::string> waiting_;

  bool mid_line_ = false;
  bool quit_ = false;
  int status_ = 0;
  std::optional<Error> output_error_;
};

}  // namespace beneath::console
