// The slash commands, and their completion.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>

#include "common/base/text.hpp"
#include "front/console/console.hpp"
#include "front/console/words.hpp"

namespace beneath::console {
namespace {

constexpr std::size_t kRestOfLine = SIZE_MAX;
constexpr std::int64_t kEntriesOnResume = 10;
constexpr std::string_view kCompaction = "the compaction";

std::string_view home() {
  const char* value = std::getenv("HOME");
  return value != nullptr ? value : "";
}

std::string padded(std::string text, std::size_t width) {
  text.resize(std::max(width, text.size() + 1), ' ');
  return text;
}

std::string counted(std::int64_t count, std::string_view noun) { return cat(count, ' ', noun, count == 1 ? "" : "s"); }

std::string local_time(std::time_t time) {
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %R", ::localtime_r(&time, &parts))};
}

std::string describe(const HistoryEntry& entry) {
  return cat("  ", local_time(entry.time), "  ", entry.tool == "bash" ? "" : entry.tool + ' ', entry.subject,
             entry.code == "ok" ? "" : cat("  (", entry.code, ')'));
}

Result<std::int64_t> positive(const std::string& word) {
  const auto number = parse_number<std::int64_t>(word);
  if (!number || *number < 1) return fail(Code::invalid_arguments, cat("'", word, "' is not a number from 1 up"));
  return *number;
}

}  // namespace

std::span<const Console::Command> Console::commands() {
  using enum Operand;
  static constexpr auto kCommands = std::to_array<Command>({
      {"/cwd", "[PATH]", "show or change the workdir, or the workspace", &Console::cwd, directory, 0, 1, false},
      {"/read", "PATH [LINE [COUNT]]", "show a file", &Console::read, file, 1, 3},
      {"/grep", "[-i] [-E] TEXT [DIR]", "search in files; -i ignores case, -E takes a regex", &Console::grep, file, 1,
       2, true, "iE"},
      {"/glob", "PATTERN [DIR]", "find files by name, such as **/*.c", &Console::glob, file, 1, 2},
      {"/tool", "[NAME [JSON]]", "list the tools, describe one, or call it", &Console::tool, Operand::tool, 0,
       kRestOfLine},
      {"/bg", "COMMAND", "run a command in the background, such as a server", &Console::background, none, 0,
       kRestOfLine},
      {"/job", "[ID]", "list the background jobs, or show one's new output", &Console::job, none, 0, 1},
      {"/stop", "ID", "end a background job", &Console::stop, none, 1, 1},
      {"/check", "PATH", "say whether the file tools may use a path", &Console::check, file, 1, 1, false},
      {"/changes", "[STEP] [--diff]", "show what the latest step changed", &Console::changes, none, 0, 4},
      {"/undo", "[STEP] [-- PATH...]", "take it back; also --since TIME and --force", &Console::undo, file, 0, 1000},
      {"/sessions", "", "list this workspace's sessions", &Console::sessions, none, 0, 0, false},
      {"/resume", "[ID]", "go on with a session; by default the latest", &Console::resume, session, 0, 1},
      {"/history", "[COUNT]", "list this session's latest calls", &Console::history, none, 0, 1, false},
      {"/new", "[TITLE]", "start a new session", &Console::new_session, none, 0, kRestOfLine},
      {"/compact", "", "shorten the records of this session's older calls", &Console::compact},
      {"/help", "", "show this", &Console::help, none, 0, kRestOfLine, false},
      {"/quit", "", "leave, and end a running command", &Console::quit, none, 0, 0, false},
  });
  return kCommands;
}

const Console::Command* Console::find_command(std::string_view name) {
  const auto found = std::ranges::find(commands(), name, &Command::name);
  return found == commands().end() ? nullptr : &*found;
}

Result<> Console::run_command(std::string_view name, std::string_view text) {
  const Command* command = find_command(name);
  if (command == nullptr) return fail(Code::invalid_arguments, cat("there is no command ", name, "; /help lists them"));
  Arguments arguments{text};
  if (command->most == kRestOfLine) return (this->*command->run)(arguments);

  Words words = split_words(cat(text, ' '), home());
  if (words.open_quote != 0) return fail(Code::invalid_arguments, cat("a ", words.open_quote, " is not closed"));
  words.list.pop_back();
  for (std::string& word : words.list) {
    const bool option = arguments.words.empty() && &word != &words.list.back() && word.size() > 1 && word[0] == '-' &&
                        word.find_first_not_of(command->options, 1) == std::string::npos;
    option ? void(arguments.options += word) : arguments.words.push_back(std::move(word));
  }
  const bool too_many = arguments.words.size() > command->most;
  if (too_many || arguments.words.size() < command->least) {
    return fail(Code::invalid_arguments, cat("usage: ", trim(cat(name, ' ', command->usage)),
                                             too_many && command->most > 0 ? " (quote what has spaces in it)" : ""));
  }
  return (this->*command->run)(arguments);
}

void Console::say_where() {
  say(cat("workspace  ", bundle_.workspace_root()));
  say(cat("workdir    ", workdir_));
}

Result<> Console::cwd(const Arguments& arguments) {
  if (arguments.words.empty()) {
    say_where();
    return {};
  }
  const auto busy = [&] {
    return fail(Code::busy, cat(running_, " is still running; wait for it",
                                running_ == kCompaction ? "" : ", or end it with Ctrl-C"));
  };
  // Queued lines were typed for the present workdir, and a compaction holds the store that records it.
  if (!waiting_.empty() || (task_ && running_ == kCompaction)) return busy();
  const auto moved = bundle_.change_directory(session_, arguments.words[0]);
  if (!moved) return task_ && moved.error().code == Code::busy ? busy() : Failure(moved.error());
  if (*moved == RuntimeBundle::Moved::workdir) {
    refresh_workdir();
    return {};
  }
  enter(bundle_.runtime()->new_session());
  say(cat("Now confined to ", bundle_.workspace_root(), ", in a new session."));
  return {};
}

Result<> Console::read(const Arguments& arguments) {
  const auto& words = arguments.words;
  Fields fields{{"path", words[0]}};
  if (words.size() > 1) fields["offset"] = TRY(positive(words[1]));
  if (words.size() > 2) fields["limit"] = TRY(positive(words[2]));
  return call("filesystem_read_file", std::move(fields));
}

Result<> Console::grep(const Arguments& arguments) {
  Fields fields{{"pattern", arguments.words[0]}};
  if (arguments.words.size() > 1) fields["dir"] = arguments.words[1];
  for (const char option : arguments.options) {
    if (option != '-') fields[option == 'i' ? "ignore_case" : "use_regex"] = true;
  }
  return call("filesystem_grep", std::move(fields));
}

Result<> Console::glob(const Arguments& arguments) {
  Fields fields{{"pattern", arguments.words[0]}};
  if (arguments.words.size() > 1) fields["dir"] = arguments.words[1];
  return call("filesystem_glob", std::move(fields));
}

Result<> Console::tool(const Arguments& arguments) {
  const std::string_view name = arguments.text.substr(0, arguments.text.find_first_of(" \t"));
  std::string_view json = trim(arguments.text.substr(name.size()));
  if (json.empty()) {
    if (!name.empty() && std::ranges::count(list_tools(), name, &ToolInfo::name) == 0) {
      return fail(Code::unknown_tool, cat("there is no tool '", name, "'; /tool lists them"));
    }
    write(tool_help(name));
    return {};
  }
  // As it would be typed for `beneath tool`.
  if (json.size() > 1 && json.starts_with('\'') && json.ends_with('\'')) json = json.substr(1, json.size() - 2);
  return call(name, TRY(parse_arguments(json)));
}

Result<> Console::background(const Arguments& arguments) {
  if (arguments.text.empty()) return fail(Code::invalid_arguments, "usage: /bg COMMAND");
  return call("bash", {{"command", std::string(arguments.text)}, {"background", true}});
}

Result<> Console::job(const Arguments& arguments) {
  Fields fields;
  if (!arguments.words.empty()) fields["id"] = TRY(positive(arguments.words[0]));
  return call("job", std::move(fields));
}

Result<> Console::stop(const Arguments& arguments) {
  const std::int64_t id = TRY(positive(arguments.words[0]));
  return call("job", {{"id", id}, {"stop", true}});
}

Result<> Console::check(const Arguments& arguments) {
  status_ = 1;
  for (const PathUse use : {PathUse::read, PathUse::write}) {
    const auto path = bundle_.runtime()->check_path(arguments.words[0], use);
    if (path) status_ = 0;
    say(cat(use == PathUse::read ? "read   " : "write  ",
            path ? cat("allowed: ", *path) : cat(name_of(path.error().code), ": ", path.error().message)));
  }
  return {};
}

Result<> Console::sessions(const Arguments& /*arguments*/) {
  auto all = TRY(bundle_.runtime()->list_sessions());
  if (all.empty()) say("No sessions in this workspace yet. This one is kept from its first call on.");
  std::ranges::reverse(all);  // The latest next to the prompt.
  for (const SessionInfo& info : all) {
    say(cat(info.id == session_ ? "* " : "  ", info.id, "  ", local_time(info.updated), "  ",
            padded(counted(info.calls, "call"), 10), info.title));
  }
  return {};
}

Result<> Console::resume(const Arguments& arguments) {
  auto matches = TRY(bundle_.runtime()->list_sessions());
  const bool named = !arguments.words.empty();
  std::erase_if(matches, [&](const SessionInfo& info) {
    return named ? !info.id.starts_with(arguments.words[0]) : info.id == session_;
  });
  if (matches.empty()) {
    return fail(Code::not_found, cat("this workspace has no ", named ? "such" : "other", " session; see /sessions"));
  }
  if (named && matches.size() > 1) return fail(Code::ambiguous_match, "several ids start so; see /sessions");
  const Session resumed = TRY(bundle_.runtime()->load_session(matches.front().id, kEntriesOnResume));
  enter(resumed.info.id);
  say(cat("Resumed ", session_, " (", counted(resumed.info.calls, "call"), "): ", resumed.info.title));
  for (const HistoryEntry& entry : resumed.history) say(describe(entry));
  return {};
}

Result<> Console::history(const Arguments& arguments) {
  const std::int64_t count = arguments.words.empty() ? 20 : TRY(positive(arguments.words[0]));
  const Session current = TRY(bundle_.runtime()->load_session(session_, count));
  if (current.history.empty()) say("No calls in this session yet.");
  for (const HistoryEntry& entry : current.history) say(describe(entry));
  return {};
}

Result<> Console::new_session(const Arguments& arguments) {
  enter(bundle_.runtime()->new_session(std::string(arguments.text)));
  say(cat("New session ", session_, '.'));
  return {};
}

Result<> Console::compact(const Arguments& /*arguments*/) {
  return start_task(std::string(kCompaction), [runtime = bundle_.runtime(), session = session_](const CallOptions&) {
    const auto done = runtime->compact_session(session);
    if (!done) return ToolResult{done.error().code, done.error().message};
    if (done->entries == 0) return ToolResult{Code::ok, "Nothing to compact: the latest calls are always kept whole."};
    return ToolResult{Code::ok, cat("Compacted ", counted(done->entries, "call"), ", saving ",
                                    counted(done->bytes_saved, "byte"), '.')};
  });
}

Result<> Console::help(const Arguments& /*arguments*/) {
  say("A line runs in a fresh, sandboxed bash, in the workdir, with no input. Or:");
  for (const Command& command : commands()) {
    say(cat("  ", padded(cat(command.name, ' ', command.usage), 28), command.summary));
  }
  say("The paths of /read, /grep, /glob, /tool and /check start from the root.");
  say("Tab completes, Ctrl-R searches earlier lines, Ctrl-C cancels, Ctrl-D leaves.");
  return {};
}

Result<> Console::quit(const Arguments& /*arguments*/) {
  quit_ = true;
  return {};
}

std::vector<std::string> Console::candidates(Operand operand, const std::string& typed) const {
  if (operand == Operand::file) return bundle_.runtime()->file_candidates(typed);
  if (operand == Operand::directory) return bundle_.directory_candidates(typed, session_);
  std::vector<std::string> names;
  if (operand == Operand::tool) {
    for (const ToolInfo& info : list_tools()) names.emplace_back(info.name);
  } else if (operand == Operand::session) {
    for (const SessionInfo& info : bundle_.runtime()->list_sessions().value_or(std::vector<SessionInfo>{})) {
      names.push_back(info.id);
    }
  }
  return names;
}

Completion Console::complete(std::string_view before_cursor) const {
  if (asking_) return {};
  const Command* command = find_command(split_words(before_cursor).list.front());
  if (command != nullptr && command->run == &Console::background) command = nullptr;  // The rest is a line for bash.
  // In a command, ~ is the sandbox's own home, where there is nothing to offer.
  const Words words =
      command != nullptr ? split_words(before_cursor, home()) : split_words(before_cursor, {}, "<>|;&(=");
  const std::string& typed = words.list.back();
  std::vector<std::string> found;
  if (words.list.size() == 1 && (typed.empty() || typed.rfind('/') == 0)) {
    for (const Command& known : commands()) found.emplace_back(known.name);
  } else {
    found =
        command != nullptr ? candidates(command->operand, typed) : bundle_.runtime()->file_candidates(typed, session_);
  }
  std::erase_if(found, [&](const std::string& candidate) { return !candidate.starts_with(typed); });
  if (found.empty()) return {};

  Completion completion{typed_form(common_start(found).substr(typed.size()), words.open_quote)};
  if (found.size() == 1 && !found[0].ends_with('/')) {
    if (words.open_quote != 0) completion.insertion += words.open_quote;
    completion.insertion += ' ';
  }
  const std::size_t shared_directory = typed.rfind('/') + 1;
  for (const std::string& candidate : found) {
    completion.choices.push_back(printable(candidate.substr(shared_directory > 1 ? shared_directory : 0)));
  }
  return completion;
}

}  // namespace beneath::console
