#include <fcntl.h>

#include <cstdio>
#include <string_view>
#include <vector>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "front/cli/commands.hpp"
#include "launcher/policy/settings.hpp"

namespace beneath::cli {
namespace {

struct Subcommand {
  std::string_view name;
  int (*run)(Args);
  std::string_view operands;
  std::string_view summary;
};

const std::initializer_list<Subcommand> kSubcommands = {
    {"run", run, "[policy flags] -- COMMAND [ARG...]", "Runs a command in the sandbox."},
    {"tool", tool, "[policy flags] NAME JSON", "Runs one tool and prints its result as JSON."},
    {"mcp", mcp, "[policy flags]", "Serves the tools to an agent over standard input and output."},
    {"console", console, "[policy flags] [DIR]", "Works in a workspace by hand, with sessions and /cwd."},
    {"changes", changes, "[STEP] [--since TIME] [--diff] [--json]", "Shows what the latest step changed."},
    {"undo", undo, "[STEP] [--since TIME] [--force] [-- PATH...]", "Takes that back."},
    {"status", status, "[policy flags] [--json]", "Shows the policy, running sandboxes, recent steps and disk use."},
    {"prune", prune, "[--all] [--dry-run]", "Removes old steps, and the state of workspaces that are gone."},
    {"verify", verify, "[policy flags] [--json] [--junit FILE]", "Tries to escape the sandbox, on throwaway fixtures."},
    {"doctor", doctor, "[--json]", "Says what this host offers and what holds each guarantee."},
};

std::string usage() {
  std::string text = "Beneath keeps a command, and all that it starts, beneath one workspace root.\n\n";
  for (const Subcommand& command : kSubcommands) {
    text += cat("  beneath ", command.name, " ", command.operands, "\n      ", command.summary, "\n");
  }
  return text;
}

int print(std::string_view text) { return write_all(STDOUT_FILENO, text) ? 0 : 1; }

int dispatch(Args args) {
  if (args.empty()) {
    (void)write_all(STDERR_FILENO, usage());
    return 2;
  }
  const auto asks_for_help = [](std::string_view word) { return word == "--help" || word == "-h"; };
  if (args[0] == "--version") return print("beneath " BENEATH_VERSION "\n");
  if (asks_for_help(args[0]) || args[0] == "help") return print(cat(usage(), "\n", policy_flags_help()));
  for (const Subcommand& command : kSubcommands) {
    if (command.name != args[0]) continue;
    if (args.size() < 2 || !asks_for_help(args[1]) || command.name == "tool") return command.run(args.subspan(1));
    const bool takes_policy = command.operands.starts_with("[policy flags]");
    return print(cat("usage: beneath ", command.name, " ", command.operands, "\n", command.summary, "\n",
                     takes_policy ? "\n" + policy_flags_help() : ""));
  }
  return complain({Code::invalid_arguments, cat("unknown command '", args[0], "'; see beneath --help")}, 2);
}

}  // namespace

int complain(const Error& error, int exit_code) {
  (void)write_all(STDERR_FILENO, cat("beneath: ", printable(error.message), "\n"));
  return exit_code;
}

}  // namespace beneath::cli

int main(int argc, char** argv) {
  // A closed standard stream would be taken by the next file that we open.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0 && ::open("/dev/null", O_RDONLY) != fd) return 125;
  }
  const int exit_code = beneath::cli::dispatch(std::vector<std::string>(argv + 1, argv + argc));
  // A probe of verify is confined by now, and exit handlers could not do their work.
  std::fflush(nullptr);
  ::_exit(exit_code);
}
