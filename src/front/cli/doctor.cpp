#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "front/cli/commands.hpp"
#include "front/verify/report.hpp"

namespace beneath::cli {
namespace {

Result<int> examine_host(Args args) {
  for (const std::string& word : args) {
    if (word != "--json") return fail(Code::invalid_arguments, cat("doctor takes only --json, not '", word, "'"));
  }
  const Diagnosis diagnosis = TRY(verify::Verifier::start({}))->diagnosis();
  TRY(write_all(STDOUT_FILENO, args.empty() ? verify::diagnosis_table(diagnosis) : verify::diagnosis_json(diagnosis)));
  return check_plan(diagnosis.plan) ? 0 : 1;
}

}  // namespace

int doctor(Args args) {
  const Result<int> status = examine_host(args);
  return status ? *status : complain(status.error(), verify::exit_code_for(status.error()));
}

}  // namespace beneath::cli
