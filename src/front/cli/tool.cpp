#include <array>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "front/cli/bundle_flags.hpp"
#include "front/cli/commands.hpp"
#include "launcher/tools/registry.hpp"

namespace beneath::cli {
namespace {

constexpr std::string_view kUsage = "usage: beneath tool [policy flags] [--session ID|new] NAME JSON";
constexpr std::string_view kSessionFlag = "--session=";

struct Invocation {
  std::vector<std::string> operands;
  std::string session;
  bool help = false;
};

Invocation sort_out(const std::vector<std::string>& words) {
  Invocation invocation;
  for (const std::string& word : words) {
    if (word == "--help" || word == "-h") {
      invocation.help = true;
    } else if (word.starts_with(kSessionFlag)) {
      invocation.session = word.substr(kSessionFlag.size());
    } else {
      invocation.operands.push_back(word);
    }
  }
  return invocation;
}

std::string help(const std::vector<std::string>& operands) {
  if (!operands.empty()) return tool_help(operands[0]);
  return cat(kUsage, "\nRuns one tool and prints its result as JSON. With '-' the JSON is read from standard input.\n",
             "`beneath tool NAME --help` describes a tool.\n\n", tool_help(), '\n', policy_flags_help());
}

Result<Fields> read_arguments(const std::string& operand) {
  return parse_arguments(operand == "-" ? TRY(read_all(STDIN_FILENO, kMaxJsonBytes)) : operand);
}

int print(const ToolResult& result, int exit_code) {
  const Result<> written = write_all(STDOUT_FILENO, to_json(result) + '\n');
  return written ? exit_code : complain(written.error(), 2);
}

// A script reads the result, and a person the line on standard error.
int refuse(const Error& error, int exit_code) { return complain(error, print(result_of(error), exit_code)); }

}  // namespace

int tool(Args args) {
  const auto flags = parse_policy_flags(args, std::to_array<std::string_view>({"--help", "-h", kSessionFlag}));
  if (!flags) return complain(flags.error(), 2);
  const auto [operands, session, wants_help] = sort_out(flags->rest);
  if (!operands.empty()) {
    if (const auto known = find_tool(operands[0]); !known) return refuse(known.error(), 2);
  }
  if (wants_help) return write_all(STDOUT_FILENO, help(operands)) ? 0 : 2;
  if (operands.size() != 2) return complain({Code::invalid_arguments, cat(kUsage, "; see beneath tool --help")}, 2);

  const auto bundle = RuntimeBundle::open(bundle_options(*flags));
  if (!bundle) return refuse(bundle.error(), 2);
  const Result<Fields> arguments = read_arguments(operands[1]);
  if (!arguments) return refuse(arguments.error(), arguments.error().code == Code::too_large ? 1 : 2);

  if (flag_argument(*arguments, "background")) {
    return refuse({Code::invalid_arguments,
                   "a background job would end with this call; start it under `beneath mcp` or `beneath console`"},
                  1);
  }
  const std::shared_ptr<Runtime> runtime = (*bundle)->runtime();
  const CallOptions options{.session = session == "new" ? runtime->new_session() : session, .keep_workdir = true};
  ToolResult result = runtime->call(operands[0], *arguments, options);
  if (!session.empty()) result.metadata["session"] = options.session;
  return print(result, result.ok() ? 0 : 1);
}

}  // namespace beneath::cli
