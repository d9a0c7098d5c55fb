// The course of a line: to a task, and from there to the screen.
#include "front/console/console.hpp"

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/tools/output_buffer.hpp"

namespace beneath::console {
namespace {

constexpr double kNoTimeout = 1e9;
constexpr std::size_t kLongestHeldLine = 4096;
constexpr std::size_t kShownOfSessionId = 8;
constexpr std::string_view kAlternateScreen = "\033[?1049h";

// "/read" for "/read a", but nothing for "/bin/ls".
std::string_view command_name(std::string_view line) {
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  return word.starts_with('/') && word.rfind('/') == 0 ? word : "";
}

template <class T>
std::optional<T> field(const Fields& fields, std::string_view name) {
  const auto found = fields.find(name);
  if (found == fields.end() || !std::holds_alternative<T>(found->second)) return std::nullopt;
  return std::get<T>(found->second);
}

// How many bytes at the end of `text` the next piece could change the meaning of.
std::size_t undecided_tail(std::string_view text) { return text.ends_with('\r') ? 1 : unfinished_character(text); }

}  // namespace

Console::Console(RuntimeBundle& bundle, bool interactive) : bundle_(bundle), interactive_(interactive) {
  enter(bundle_.runtime()->new_session());
}

void Console::enter(std::string session) {
  session_ = std::move(session);
  workdir_ = bundle_.workdir();
  refresh_workdir();
}

void Console::refresh_workdir() {
  if (const auto info = bundle_.runtime()->session_info(session_)) workdir_ = info->workdir;
}

void Console::greet() {
  say(cat("Each line runs in bash, confined to ", bundle_.workspace_root(), ". /help lists the commands."));
  if (const auto earlier = bundle_.runtime()->list_sessions(); earlier && !earlier->empty()) {
    say(cat("/resume goes on with the last session: ", earlier->front().title));
  }
}

std::string Console::prompt() const {
  if (asking_) return "Allow? [y]es, [a]lways in this workspace until you leave, [N]o: ";
  const std::string root = bundle_.workspace_root();
  return printable(cat(last_component(root), ':', workdir_, " [", session_.substr(0, kShownOfSessionId),
                       task_ ? ", busy" : "", "]> "));
}

std::string Console::history_file() const { return join_path(bundle_.runtime()->state_directory(), "console-history"); }

void Console::submit(const std::string& line) {
  const std::string_view name = command_name(trim(line));
  if (asking_ && name.empty()) return take_answer(line);
  if (trim(line).empty()) return;
  const Command* command = find_command(name);
  if (!task_ || (command != nullptr && !command->waits)) return execute(line);
  waiting_.push_back(line);
  say(cat("(queued until ", running_, " has ended)"));
}

void Console::execute(std::string_view line) {
  const std::string_view text = trim(line);
  const std::string_view name = interactive_ && (text == "exit" || text == "quit") ? "/quit" : command_name(text);
  const int before = std::exchange(status_, 0);
  Result<> outcome;
  if (!name.empty()) {
    outcome = run_command(name, name == "/quit" ? "" : trim(text.substr(name.size())));
  } else if (interactive_ && text == "clear") {
    write("\033[H\033[2J");
    mid_line_ = false;
  } else {
    outcome = call("bash", {{"command", std::string(line)}, {"timeout_seconds", kNoTimeout}});
    if ((text == "cd" || text.starts_with("cd ")) && text.find_first_of(";&|") == std::string_view::npos) {
      afterword_ =
          cat("(cd lasts only for its own line; to stay there: /cwd", text == "cd" ? " PATH" : text.substr(2), ")");
    }
  }
  if (quit_) status_ = before;
  if (outcome) return;
  status_ = 1;
  say(cat(name_of(outcome.error().code), ": ", outcome.error().message));
}

Result<> Console::start_task(std::string what, Task::Body body) {
  task_ = TRY(Task::start(std::move(body)));
  running_ = std::move(what);
  afterword_.clear();
  return {};
}

Result<> Console::call(std::string_view tool, Fields arguments) {
  const auto command = field<std::string>(arguments, "command");
  std::string what = !command ? std::string(tool) : command->size() > 60 ? "the command" : cat('`', *command, '`');
  return start_task(std::move(what), [runtime = bundle_.runtime(), session = session_, tool = std::string(tool),
                                      arguments = std::move(arguments)](CallOptions options) {
    options.session = session;
    return runtime->call(tool, arguments, options);
  });
}

void Console::attend(bool whole_lines) {
  const Task::News news = task_->take_news();
  show_output(news.output, news.result ? Hold::nothing : whole_lines ? Hold::unfinished_line : Hold::undecided_bytes);
  if (interactive_ && news.output.find(kAlternateScreen) != std::string::npos) {
    say("(this program wants a terminal: end it with Ctrl-C, and start it with `beneath run`)");
  }
  if (news.question) ask(*news.question);
  if (!news.result) return;
  task_.reset();
  asking_ = false;
  show_result(*news.result);
  while (!task_ && !quit_ && !waiting_.empty()) {
    const std::string line = std::move(waiting_.front());
    waiting_.pop_front();
    say(prompt() + line);
    execute(line);
  }
}

void Console::interrupt() {
  if (task_) task_->cancel();
  asking_ = false;
  if (!waiting_.empty()) say(cat("(queued lines dropped: ", waiting_.size(), ")"));
  waiting_.clear();
}

void Console::show_output(std::string_view bytes, Hold hold) {
  unshown_ += bytes;
  std::size_t ready = unshown_.size() - (hold == Hold::nothing ? 0 : undecided_tail(unshown_));
  if (const std::size_t whole = unshown_.rfind('\n') + 1;
      hold == Hold::unfinished_line && unshown_.size() - whole < kLongestHeldLine) {
    ready = whole;
  }
  // A carriage return could overwrite what was shown, so each step of a progress bar gets a line of its own.
  std::string text;
  for (std::size_t i = 0; i < ready; ++i) {
    if (unshown_[i] != '\r') {
      text += unshown_[i];
    } else if (unshown_[i + 1] != '\n' && (text.empty() ? mid_line_ : text.back() != '\n')) {
      text += '\n';
    }
  }
  unshown_.erase(0, ready);
  write(printable(text, "\n\t"));
}

void Console::show_result(const ToolResult& result) {
  const auto exit_code = field<std::int64_t>(result.metadata, "exit_code");
  status_ = static_cast<int>(exit_code.value_or(result.ok() ? 0 : 1));
  end_line();
  // A command's output has been shown as it came, but not a background job's.
  const bool streamed = exit_code && !result.metadata.contains("job");
  const std::string text = streamed ? field<std::string>(result.metadata, "notes").value_or("") : result.content;
  show_output(result.ok() || exit_code ? text : cat(name_of(result.code), ": ", text));
  end_line();
  if (streamed && result.code == Code::command_failed) say(cat("(exit code ", status_, ")"));
  if (const auto error = field<std::string>(result.metadata, "history_error")) say(cat("(not recorded: ", *error, ")"));
  if (streamed && result.metadata.contains("ended_stragglers")) say("(here, that is /bg COMMAND)");
  if (result.ok() && !afterword_.empty()) say(afterword_);
  if (result.code == Code::not_found && result.metadata.contains("path") && workdir_ != ".")
    say("(file tools start from the root, not from the workdir)");
}

void Console::ask(const Question& question) {
  if (!interactive_) return task_->answer(Answer::unanswered);
  asking_ = true;
  say(cat(question.tool, " wants to ", question.action, ": ", question.target));
}

void Console::take_answer(std::string_view line) {
  const std::string word = ascii_lower(trim(line));
  const auto is = [&](std::string_view answer) { return answer.starts_with(word); };
  if (!is("no") && !is("yes") && !is("always")) return say("Answer y, a or n.");
  asking_ = false;
  task_->answer(is("no") ? Answer::deny : is("yes") ? Answer::allow_once : Answer::allow_for_session);
}

void Console::end_line() {
  if (mid_line_) write("\n");
}

void Console::say(std::string_view text) {
  end_line();
  write(printable(text) + '\n');
}

void Console::write(std::string_view safe_text) {
  if (safe_text.empty() || output_error_) return;
  mid_line_ = !safe_text.ends_with('\n');
  if (const auto written = write_all(STDOUT_FILENO, safe_text); !written) {
    output_error_ = fail_errno("cannot write to standard output", written.error().error_number).value();
    quit_ = true;
  }
}

}  // namespace beneath::console
