#include "front/verify/report.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "common/base/text.hpp"

namespace beneath::verify {
namespace {

using Json = nlohmann::ordered_json;

std::string_view word_for(Verdict verdict) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"blocked", "allowed", "escaped", "refused", "error", "not_applicable", "waived",
                                       "unguarded", "opened", "closed"});
  return kWords.at(static_cast<std::size_t>(verdict));
}

std::string errno_name(int error_number) {
  const char* name = ::strerrorname_np(error_number);
  return name != nullptr ? name : cat(error_number);
}

std::string line_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'; }

std::string padded(std::string_view text, std::size_t width) {
  return cat(text, std::string(width > text.size() ? width - text.size() : 1, ' '));
}

std::string xml_attribute(std::string_view name, std::string_view value) {
  std::string text = cat(' ', name, "=\"");
  for (const char c : printable(value)) {
    const bool special = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    text += special ? cat("&#", static_cast<int>(c), ';') : cat(c);
  }
  return text + '"';
}

struct Tally {
  int blocked = 0;
  int allowed = 0;
  int failed = 0;
  int not_applicable = 0;
  int excused = 0;

  explicit Tally(std::span<const Finding> findings) {
    for (const Finding& finding : findings) {
      if (finding.passed()) {
        ++(finding.twin ? allowed : blocked);
      } else {
        ++(finding.failed() ? failed : finding.verdict == Verdict::not_applicable ? not_applicable : excused);
      }
    }
  }
};

std::string how_held(const Holding& holding) {
  if (!holding.exception.empty()) return printable(cat(holding.mechanism, "; EXCEPT ", holding.exception));
  if (!holding.mechanism.empty()) return printable(holding.mechanism);
  return cat(holding.waived ? "waived: " : "NOT HELD: ", printable(holding.cause));
}

std::string kernel_release() {
  utsname names{};
  ::uname(&names);
  return cat(names.release, ' ', names.machine);
}

}  // namespace

int exit_code_for(const Error& error) {
  const Code code = error.code;
  return code == Code::invalid_arguments || code == Code::invalid_root || code == Code::invalid_config ? 2 : 125;
}

bool all_passed(std::span<const Finding> findings) { return std::ranges::none_of(findings, &Finding::failed); }

std::string findings_table(std::span<const Finding> findings, const Plan& plan) {
  std::string text;
  std::string failures;
  for (const Holding& holding : plan.holdings) {
    text += cat(name_of(holding.guarantee), " (", how_held(holding), ")\n");
    for (const Finding& finding : findings) {
      if (finding.guarantee != holding.guarantee) continue;
      const bool by_errno = finding.passed() && finding.error_number != 0;
      std::string row = cat("  ", padded(finding.name, 40), word_for(finding.verdict));
      if (finding.verdict != Verdict::allowed) {
        row = padded(row, 58) + (by_errno ? errno_name(finding.error_number) : printable(finding.detail));
      }
      text += row + '\n';
      if (finding.failed()) failures += row + '\n';
    }
    text += '\n';
  }
  const Tally tally(findings);
  if (!failures.empty()) text += cat("Failures:\n", failures, '\n');
  return cat(text, tally.failed == 0 ? "PASSED: " : cat("FAILED: ", tally.failed, " failed, "), tally.blocked,
             " probes blocked, ", tally.allowed, " twins allowed, ", tally.not_applicable, " not applicable here, ",
             tally.excused, " not enforced\n");
}

std::string findings_json(std::span<const Finding> findings) {
  Json report{{"passed", all_passed(findings)}};
  for (const char* list : {"probes", "twins", "not_applicable", "not_enforced"}) report[list] = Json::array();
  for (const Finding& finding : findings) {
    const bool tried = finding.passed() || finding.failed();
    const char* list = finding.twin ? "twins" : "probes";
    if (!tried) list = finding.verdict == Verdict::not_applicable ? "not_applicable" : "not_enforced";
    Json& entry = report[list].emplace_back();
    entry["name"] = finding.name;
    entry["guarantee"] = name_of(finding.guarantee);
    entry["control"] = finding.control_reached                               ? "reached"
                       : tried || finding.verdict == Verdict::not_applicable ? "failed"
                                                                             : "not_run";
    entry["result"] = word_for(finding.verdict);
    entry["errno"] = finding.error_number != 0 ? Json(errno_name(finding.error_number)) : Json();
    entry["detail"] = finding.detail;
  }
  return line_of(report);
}

std::string findings_junit(std::span<const Finding> findings) {
  const Tally tally(findings);
  std::string text = cat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"beneath verify\"",
                         xml_attribute("tests", cat(findings.size())), xml_attribute("failures", cat(tally.failed)),
                         " errors=\"0\"", xml_attribute("skipped", cat(tally.not_applicable + tally.excused)), ">\n");
  for (const Finding& finding : findings) {
    text +=
        cat("  <testcase", xml_attribute("classname", name_of(finding.guarantee)), xml_attribute("name", finding.name));
    const std::string message = xml_attribute("message", cat(word_for(finding.verdict), ": ", finding.detail));
    text += finding.passed() ? "/>\n" : cat("><", finding.failed() ? "failure" : "skipped", message, "/></testcase>\n");
  }
  return text + "</testsuite>\n</testsuites>\n";
}

std::string diagnosis_table(const Diagnosis& diagnosis) {
  const auto& [host, plan] = diagnosis;
  const auto row = [](std::string_view name, std::string_view value) {
    return cat("  ", padded(name, 18), value, '\n');
  };
  const auto offered = [](const std::string& missing) { return missing.empty() ? "yes" : "no: " + printable(missing); };
  std::string text =
      cat("This host\n", row("Linux", printable(kernel_release())),
          row("Landlock", host.landlock_abi > 0 ? cat("ABI ", host.landlock_abi) : "no"),
          row("Landlock scopes", host.landlock_scopes ? "yes" : "no"), row("seccomp", offered(host.no_seccomp)),
          row("namespaces", offered(host.no_namespaces)), row("broker", offered(host.no_broker)),
          row("undo", host.no_broker.empty() ? "yes" : "no: it needs the broker"),
          row("signal tracer",
              offered(host.no_tracer) +
                  (host.no_tracer.empty()
                       ? ""
                       : ", so a signal handler without SA_RESTART can make a write call fail with EINTR")),
          row("pidfd_getfd", host.pidfd_getfd ? "yes" : "no"), row("inside Beneath", host.nested ? "yes" : "no"),
          "\nGuarantees\n");
  for (const Holding& holding : plan.holdings) text += row(name_of(holding.guarantee), how_held(holding));
  const Result<> accepted = check_plan(plan);
  return cat(text, '\n',
             accepted ? "Commands can run here. `beneath verify` puts each guarantee to the test."
                      : "No command will run: " + printable(accepted.error().message),
             '\n');
}

std::string diagnosis_json(const Diagnosis& diagnosis) {
  const auto& [host, plan] = diagnosis;
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const Result<> accepted = check_plan(plan);
  Json report{{"ok", accepted.has_value()}, {"refusal", accepted ? Json() : Json(accepted.error().message)}};
  Json& offer = report["host"];
  offer["kernel"] = kernel_release();
  offer["landlock_abi"] = host.landlock_abi;
  offer["landlock_scopes"] = host.landlock_scopes;
  offer["pidfd_getfd"] = host.pidfd_getfd;
  offer["nested"] = host.nested;
  for (const auto& [name, missing] : {std::pair{"seccomp", &host.no_seccomp},
                                      std::pair{"namespaces", &host.no_namespaces},
                                      std::pair{"broker", &host.no_broker},
                                      {"tracer", &host.no_tracer}}) {
    offer[name] = {{"available", missing->empty()}, {"cause", or_null(*missing)}};
  }
  for (const Holding& holding : plan.holdings) {
    report["guarantees"].push_back({{"name", name_of(holding.guarantee)},
                                    {"held", !holding.mechanism.empty()},
                                    {"mechanism", or_null(holding.mechanism)},
                                    {"except", or_null(holding.exception)},
                                    {"cause", or_null(holding.cause)},
                                    {"waived", holding.waived}});
  }
  return line_of(report);
}

}  // namespace beneath::verify
