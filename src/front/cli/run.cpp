#include <csignal>
#include <cstring>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/kernel/restrictions.hpp"
#include "front/cli/commands.hpp"
#include "launcher/explain/explain.hpp"
#include "launcher/history/history.hpp"
#include "launcher/launch/foreground.hpp"
#include "launcher/policy/settings.hpp"
#include "sandbox-helper/entry.hpp"

namespace beneath::cli {
namespace {

constexpr int kCouldNotSetUp = 125;

void say_how_it_ended(const Outcome& outcome, const std::string& program) {
  std::string message;
  if (outcome.end == Outcome::End::not_found) message = cat(program, ": command not found");
  if (outcome.end == Outcome::End::not_executable) message = cat(program, ": ", std::strerror(outcome.status));
  if (outcome.end == Outcome::End::timed_out) message = cat(program, ": timed out");
  if (!message.empty()) complain({.message = message}, 0);
}

Result<int> run_command(Args args) {
  const PolicyFlags flags = TRY(parse_policy_flags(args, {}, true));
  if (flags.rest.empty())
    return fail(Code::invalid_arguments, "no command; usage: beneath run [policy flags] -- COMMAND");
  const std::string program = TRY(find_helper());
  // It starts up while we work out the spec.
  HelperProcess helper = TRY(HelperProcess::fork(program, run_helper, {.in_namespaces = !namespaces_are_in_doubt()}));

  const Workspace workspace = TRY(resolve_workspace(".", flags.root));
  const Settings settings = TRY(load_settings(workspace, flags.policy, flags.policy_files));
  const Spec spec = TRY(compile_spec(workspace, settings, program));
  (void)write_all(STDERR_FILENO, take_notes(spec));
  const Command command{.argv = flags.rest, .workdir = workspace.workdir, .timeout = settings.policy.timeout};
  // Our own copy would keep a pipe from ending when the command closes it, but a report may be meant for there.
  const Fd output(settings.policy.report.empty() ? -1 : ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  auto ended = run_in_foreground(helper, spec, command);
  if (helper.ready().start_again) {
    HelperProcess second =
        TRY(HelperProcess::fork(program, run_helper, {.no_namespaces = helper.host().no_namespaces}));
    ended = run_in_foreground(second, spec, command);
  }
  const Outcome outcome = TRY(std::move(ended));

  say_how_it_ended(outcome, command.argv[0]);
  (void)write_all(STDERR_FILENO, explain(outcome, spec, command.argv[0]));
  (void)write_all(STDERR_FILENO, history::closing_line(spec, outcome));
  // The command has run, so its exit code stands whatever else fails.
  if (const auto shared = share_logins(settings, spec); !shared) complain(shared.error(), 0);
  if (output) ::dup2(output.get(), STDOUT_FILENO);
  if (!settings.policy.report.empty()) {
    if (const auto written = write_report(settings.policy.report, outcome, spec); !written)
      complain(written.error(), 0);
  }
  return outcome.exit_code();
}

}  // namespace

int run(Args args) {
  const auto exit_code = run_command(args);
  if (exit_code == 128 + SIGINT) follow_interrupt();
  return exit_code ? *exit_code : complain(exit_code.error(), kCouldNotSetUp);
}

}  // namespace beneath::cli
