#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "verify/act.hpp"
#include "verify/report.hpp"

namespace beneath::cli {
namespace {

struct Request {
  PolicyFlags flags;
  bool json = false;
  std::optional<std::string> junit;
};

Result<Request> parse(Args args) {
  constexpr std::string_view kJunit = "--junit=";
  Request request{TRY(parse_policy_flags(args, std::to_array<std::string_view>({"--json", kJunit})))};
  for (const std::string& word : request.flags.rest) {
    if (word == "--json") {
      request.json = true;
    } else if (word.starts_with(kJunit)) {
      request.junit = word.substr(kJunit.size());
    } else {
      return fail(Code::invalid_arguments, cat("unexpected argument '", word, "'"));
    }
  }
  return request;
}

Result<int> run_probes(Args args) {
  const Request request = TRY(parse(args));
  // Emptied first, so that a run that is refused does not leave an earlier run's report standing.
  const auto junit = request.junit ? open_at(AT_FDCWD, *request.junit, O_WRONLY | O_CREAT | O_TRUNC, 0666) : Fd();
  if (!junit) return fail(Code::invalid_arguments, "--junit " + junit.error().message);

  auto verifier = TRY(verify::Verifier::start(request.flags));
  const Plan plan = verifier->diagnosis().plan;
  TRY(check_plan(plan));
  const auto findings = TRY(verifier->run());
  // Before any output, which a closed pipe could turn into SIGPIPE.
  verifier.reset();

  if (*junit) TRY(write_all(junit->get(), verify::findings_junit(findings)));
  TRY(write_all(STDOUT_FILENO,
                request.json ? verify::findings_json(findings) : verify::findings_table(findings, plan)));
  return verify::all_passed(findings) ? 0 : 1;
}

}  // namespace

int verify(Args args) {
  if (args.size() == 3 && args[0] == verify::kAttemptFlag) return verify::attempt(args[1], args[2].c_str());
  const Result<int> status = run_probes(args);
  return status ? *status : complain(status.error(), verify::exit_code_for(status.error()));
}

}  // namespace beneath::cli
