#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/kernel/restrictions.hpp"
#include "front/cli/commands.hpp"
#include "front/verify/report.hpp"
#include "launcher/explain/apparmor.hpp"

namespace beneath::cli {
namespace {

Result<std::string> way_to_namespaces(const Host& host) {
  if (host.no_namespaces.empty() || host.nested || !apparmor_restricts_namespaces()) return "";
  const std::string program = TRY(real_path("/proc/self/exe"));
  const std::string helper = TRY(find_helper().and_then(real_path));
  return cat("\nAppArmor keeps user namespaces from programs that have no profile. Outside a container, this gives\n",
             "Beneath one, and with it whatever is later put at these two paths:\n\n  ",
             apparmor_command(program, helper), '\n');
}

Result<int> examine_host(Args args) {
  for (const std::string& word : args) {
    if (word != "--json") return fail(Code::invalid_arguments, cat("doctor takes only --json, not '", word, "'"));
  }
  const Diagnosis diagnosis = TRY(verify::Verifier::start({}))->diagnosis();
  TRY(write_all(STDOUT_FILENO, args.empty() ? verify::diagnosis_table(diagnosis) : verify::diagnosis_json(diagnosis)));
  const std::string way = args.empty() ? TRY(way_to_namespaces(diagnosis.host)) : "";
  TRY(write_all(STDOUT_FILENO, way));
  return check_plan(diagnosis.plan) ? 0 : 1;
}

}  // namespace

int doctor(Args args) {
  const Result<int> status = examine_host(args);
  return status ? *status : complain(status.error(), verify::exit_code_for(status.error()));
}

}  // namespace beneath::cli
