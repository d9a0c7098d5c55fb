#include "launcher/tools/registry.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/base/text.hpp"

namespace beneath {
namespace {

using Type = Parameter::Type;

constexpr Parameter kPath{"path", Type::string, true, "Relative to the workspace root, or absolute within it."};
constexpr Parameter kDir{"dir", Type::string, false,
                         "Where to search. Default: the workspace root. Name an ignored directory to search it."};

constexpr std::array kPathOnly{kPath};
constexpr std::array kRead{kPath,
                           Parameter{"offset", Type::integer, false, "The first line to return, counted from 1.", 1},
                           Parameter{"limit", Type::integer, false, "The most lines to return.", 1}};
constexpr std::array kWrite{kPath, Parameter{"content", Type::string, true, "The whole new content."}};
constexpr std::array kEdit{
    kPath,
    Parameter{"search_string", Type::string, true, "The exact text to find, with enough around it to be unique."},
    Parameter{"replace_string", Type::string, true, "The text to put in its place; empty to delete it."},
    Parameter{"replace_all", Type::boolean, false, "Replace every occurrence. Default: false."}};
constexpr std::array kGrep{
    Parameter{"pattern", Type::string, true, "The text to find; literal unless use_regex is set."},
    kDir,
    Parameter{"use_regex", Type::boolean, false, "Read the pattern as an RE2 regular expression. Default: false."},
    Parameter{"ignore_case", Type::boolean, false, "Default: false."},
    Parameter{"glob", Type::string, false, "Search only the files that match, such as **/*.{c,h}."},
    Parameter{"context", Type::integer, false, "Lines to show before and after each match. Default: 0."},
    Parameter{"max_results", Type::integer, false, "Default: 200.", 1}};
constexpr std::array kGlob{
    Parameter{"pattern", Type::string, true, "With *, ?, [] and {a,b} within a name, and ** across directories."}, kDir,
    Parameter{"max_results", Type::integer, false, "Default: 1000.", 1}};
constexpr std::array kRemove{kPath,
                             Parameter{"force", Type::boolean, false, "Remove all that it holds too. Default: false."}};
constexpr std::array kTransfer{
    Parameter{"source_path", Type::string, true, kPath.description},
    Parameter{"destination_path", Type::string, true, "The new path in full, not only its directory."},
    Parameter{"overwrite", Type::boolean, false, "Replace an existing destination. Default: false."}};
constexpr std::array kBash{
    Parameter{"command", Type::string, true, "The script for bash -c."},
    Parameter{"workdir", Type::string, false,
              "The directory to start in, relative to the workspace root. Default: the session's workdir."},
    Parameter{"timeout_seconds", Type::number, false, "Default: 120, or none in the background.", 0.001},
    Parameter{"background", Type::boolean, false,
              "Return at once with a job id, and keep the command running, as for a server. Do not add & to it. "
              "Default: false."}};
constexpr std::array kJob{
    Parameter{"id", Type::integer, false, "The id that bash returned. Without it, all jobs are listed.", 1},
    Parameter{"wait_seconds", Type::number, false, "First wait up to this long for the job to end. Default: 0."},
    Parameter{"stop", Type::boolean, false, "End the job, with all that it started. Default: false."}};

constexpr auto kTools = std::to_array<Tool>({
    {{"filesystem_read_file", "Read a file",
      "Returns a text file as it is, without line numbers. Past 64 KiB the result is cut and says which offset to "
      "continue from.",
      kRead, "read", false, true},
     FileOp::read_file,
     "path",
     Operation::read},
    {{"filesystem_write_file", "Write a file",
      "Creates a file or replaces its whole content, atomically. Missing parent directories are made. To change part "
      "of a file, use filesystem_edit.",
      kWrite, "write", true, true},
     FileOp::write_file,
     "path",
     Operation::write},
    {{"filesystem_edit", "Edit a file",
      "Replaces exact text in a file, atomically, keeping its line endings and mode. Fails and changes nothing if the "
      "text is absent, or occurs more than once without replace_all.",
      kEdit, "write", true, false},
     FileOp::edit,
     "path",
     Operation::write},
    {{"filesystem_grep", "Search in files",
      "Finds lines in the workspace's files and returns them as 'path:line: text', sorted. Skips binary files, .git "
      "and what git ignores.",
      kGrep, "read", false, true},
     FileOp::grep,
     "dir",
     Operation::read},
    {{"filesystem_glob", "Find files by name",
      "Returns the files whose paths match a pattern such as **/*.py, one a line, sorted. Skips .git and what git "
      "ignores.",
      kGlob, "read", false, true},
     FileOp::glob,
     "dir",
     Operation::read},
    {{"filesystem_list_dir", "List a directory",
      "Returns all the entries of one directory, one a line, sorted. Use \".\" for the workspace root.", kPathOnly,
      "read", false, true},
     FileOp::list_dir,
     "path",
     Operation::read},
    {{"filesystem_create_dir", "Create a directory",
      "Creates a directory and its missing parents. Succeeds if it exists already.", kPathOnly, "write", false, true},
     FileOp::create_dir,
     "path",
     Operation::make_directory},
    {{"filesystem_delete_file", "Delete a file",
      "Deletes one file. Given a symbolic link, it deletes the link and not its target.", kPathOnly, "write", true,
      true},
     FileOp::delete_file,
     "path",
     Operation::remove},
    {{"filesystem_remove_dir", "Remove a directory", "Removes an empty directory or, with force, a whole tree.",
      kRemove, "write", true, true},
     FileOp::remove_dir,
     "path",
     Operation::remove},
    {{"filesystem_copy_file", "Copy a file",
      "Copies one file. Fails if the destination exists, unless overwrite is set.", kTransfer, "write", true, false},
     FileOp::copy_file,
     "source_path",
     Operation::read},
    {{"filesystem_move_file", "Move or rename",
      "Moves or renames a file, a link or a directory. Fails if the destination exists, unless overwrite is set.",
      kTransfer, "write", true, false},
     FileOp::move_file,
     "source_path",
     Operation::remove},
    {{"bash", "Run a command",
      "Runs a command in a fresh, sandboxed bash with no input, and returns its standard output and error together; "
      "of long output, the start and the end. It can write only in the workspace and $TMPDIR, and has no network, "
      "unless the user granted more. Nothing carries over between calls: not cd, not variables, and what "
      "the command leaves running is ended; set background for a server or a long task. If the result says that the "
      "sandbox denied something, retrying will not help: "
      "tell the user.",
      kBash, "execute", true, false},
     std::nullopt,
     "workdir",
     Operation::chdir},
    {{kJobTool, "Read or stop a job",
      "For a command that bash started with background: returns its output since the last look, and whether it is "
      "still running. Can also wait for it to end, or stop it. Jobs end when the workspace is closed.",
      kJob, "execute", true, false}},
});

std::string_view wanted(Type type) {
  constexpr auto kNames = std::to_array<std::string_view>({"a string", "true or false", "a whole number", "a number"});
  return kNames[static_cast<std::size_t>(type)];
}

std::string signature(const ToolInfo& tool) {
  std::vector<std::string> names;
  for (const Parameter& parameter : tool.parameters)
    names.push_back(cat(parameter.name, parameter.required ? "" : "?"));
  return join(names, ", ");
}

bool has_type(const Fields& arguments, const Parameter& parameter) {
  const Value& value = arguments.find(parameter.name)->second;
  if (parameter.type == Type::string) return std::holds_alternative<std::string>(value);
  if (parameter.type == Type::boolean) return std::holds_alternative<bool>(value);
  const std::optional<double> number = number_argument(arguments, parameter.name);
  return number && std::isfinite(*number) && (parameter.type == Type::number || std::floor(*number) == *number);
}

template <class T>
const T* held(const Fields& arguments, std::string_view name) {
  const auto found = arguments.find(name);
  return found == arguments.end() ? nullptr : std::get_if<T>(&found->second);
}

}  // namespace

std::vector<ToolInfo> list_tools() {
  std::vector<ToolInfo> tools(kTools.size());
  std::ranges::transform(kTools, tools.begin(), &Tool::info);
  return tools;
}

std::vector<ToolInfo> tools_under_rules() {
  std::vector<ToolInfo> tools = list_tools();
  std::erase_if(tools, [](const ToolInfo& tool) { return tool.name == kJobTool; });
  return tools;
}

std::string tool_help(std::string_view name) {
  std::string help;
  if (const auto tool = find_tool(name)) {
    const ToolInfo& info = (*tool)->info;
    help = cat(info.name, ": ", info.description, "\n\n");
    for (const Parameter& parameter : info.parameters) {
      help += cat("  ", parameter.name, " (", wanted(parameter.type), parameter.required ? ", required" : "",
                  ")\n      ", parameter.description, '\n');
    }
    return help;
  }
  for (const Tool& tool : kTools) {
    help += cat("  ", tool.info.name, std::string(24 - tool.info.name.size(), ' '), signature(tool.info), '\n');
  }
  return help;
}

Result<const Tool*> find_tool(std::string_view name) {
  const auto found = std::ranges::find(kTools, name, [](const Tool& tool) { return tool.info.name; });
  if (found != kTools.end()) return &*found;
  std::string message = cat("there is no tool '", clip(name, 64), "'; the tools are");
  for (const Tool& tool : kTools) message += cat(&tool == kTools.data() ? " " : ", ", tool.info.name);
  return fail(Code::unknown_tool, message);
}

Result<> check_arguments(const Tool& tool, const Fields& arguments) {
  const auto refuse = [&](std::string_view name, std::string_view why) {
    return fail(Code::invalid_arguments,
                cat("'", clip(name, 64), "' ", why, "; ", tool.info.name, " takes ", signature(tool.info)));
  };
  std::size_t bytes = 0;
  for (const auto& [name, value] : arguments) {
    const auto parameter = std::ranges::find(tool.info.parameters, name, &Parameter::name);
    if (parameter == tool.info.parameters.end()) return refuse(name, "is not an argument");
    if (!has_type(arguments, *parameter)) return refuse(name, cat("must be ", wanted(parameter->type)));
    if (number_argument(arguments, name).value_or(parameter->minimum) < parameter->minimum) {
      return refuse(name, parameter->minimum > 0 ? "must be greater than 0" : "must not be negative");
    }
    bytes += text_argument(arguments, name).size();
  }
  for (const Parameter& parameter : tool.info.parameters) {
    if (parameter.required && !arguments.contains(parameter.name)) return refuse(parameter.name, "is missing");
  }
  if (bytes > kMaxRequestBytes) return fail(Code::too_large, "the arguments are larger than the limit of 16 MiB");
  return {};
}

const std::string& text_argument(const Fields& arguments, std::string_view name) {
  static const std::string empty;
  const auto* text = held<std::string>(arguments, name);
  return text != nullptr ? *text : empty;
}

bool flag_argument(const Fields& arguments, std::string_view name) {
  const auto* flag = held<bool>(arguments, name);
  return flag != nullptr && *flag;
}

std::optional<double> number_argument(const Fields& arguments, std::string_view name) {
  if (const auto* whole = held<std::int64_t>(arguments, name)) return static_cast<double>(*whole);
  if (const auto* number = held<double>(arguments, name)) return *number;
  return std::nullopt;
}

ToolResult result_of(const Error& error) {
  ToolResult result{error.code, std::string(clip(error.message, kMaxContentBytes))};
  for (const auto& [name, value] : error.context) {
    result.metadata[name] = std::string(clip(value, kMaxContentBytes));
  }
  return result;
}

}  // namespace beneath
