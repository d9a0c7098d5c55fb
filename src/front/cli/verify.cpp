#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "front/cli/commands.hpp"
#include "front/verify/act.hpp"
#include "front/verify/report.hpp"

namespace beneath::cli {
namespace {

struct VerifyOptions {
  PolicyFlags flags;
  bool json = false;
  std::optional<std::string> junit;
};

Result<VerifyOptions> parse(Args args) {
  constexpr std::string_view kJunit = "--junit=";
  VerifyOptions options{TRY(parse_policy_flags(args, std::to_array<std::string_view>({"--json", kJunit})))};
  for (const std::string& word : options.flags.rest) {
    if (word == "--json") {
      options.json = true;
    } else if (word.starts_with(kJunit)) {
      options.junit = word.substr(kJunit.size());
    } else {
      return fail(Code::invalid_arguments, cat("unexpected argument '", word, "'"));
    }
  }
  return options;
}

Result<int> run_probes(Args args) {
  const VerifyOptions options = TRY(parse(args));
  // Emptied first, so that a run that is refused does not leave an earlier run's report standing.
  const auto junit = options.junit ? open_at(AT_FDCWD, *options.junit, O_WRONLY | O_CREAT | O_TRUNC, 0666) : Fd();
  if (!junit) return fail(Code::invalid_arguments, "--junit " + junit.error().message);

  auto verifier = TRY(verify::Verifier::start(options.flags));
  const Plan plan = verifier->diagnosis().plan;
  TRY(check_plan(plan));
  const auto findings = TRY(verifier->run());
  // Before any output, which a closed pipe could turn into SIGPIPE.
  verifier.reset();

  if (*junit) TRY(write_all(junit->get(), verify::findings_junit(findings)));
  TRY(write_all(STDOUT_FILENO,
                options.json ? verify::findings_json(findings) : verify::findings_table(findings, plan)));
  return verify::all_passed(findings) ? 0 : 1;
}

}  // namespace

int verify(Args args) {
  if (args.size() == 3 && args[0] == verify::kAttemptFlag) return verify::attempt(args[1], args[2].c_str());
  const Result<int> status = run_probes(args);
  return status ? *status : complain(status.error(), verify::exit_code_for(status.error()));
}

}  // namespace beneath::cli
