#include "common/plan/plan.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/kernel/landlock.hpp"

namespace beneath {
namespace {

// The mechanism for one guarantee, or nothing.
std::string mechanism_for(Guarantee guarantee, const Plan& plan, const Needs& needs, const Host& host) {
  const bool landlock = host.landlock_abi >= landlock::kOldestAbi;
  if (!landlock) return "";
  if (guarantee == Guarantee::secrets) return "environment allowlist, closed descriptors, private home";
  if (guarantee == Guarantee::files)
    return plan.namespaces ? "Landlock, mount view" : plan.broker ? "Landlock, broker" : "Landlock";
  if (!host.no_seccomp.empty()) return "";
  if (host.nested) return "the enclosing Beneath";

  const bool landlock_sockets = host.landlock_abi >= landlock::kAbiWithUnixSockets && host.landlock_scopes;
  switch (guarantee) {
    case Guarantee::metadata:
      if (plan.namespaces) return plan.broker ? "read-only mounts, broker" : "read-only mounts";
      return plan.broker ? "broker" : "";
    case Guarantee::sockets:
      if (plan.broker_sockets) return plan.namespaces ? "mount view, broker" : "broker";
      if (landlock_sockets) return plan.namespaces ? "mount view, Landlock" : "Landlock";
      if (plan.network_namespace) return "mount view, network namespace";
      return plan.namespaces && host.landlock_scopes ? "mount view, Landlock scopes" : "";
    case Guarantee::network:
      if (needs.net_all) return "open, by --net all";
      return plan.network_namespace ? "network namespace" : plan.broker ? "broker" : "";
    case Guarantee::processes: {
      const char* signals = host.landlock_scopes ? "Landlock scopes" : plan.broker ? "broker" : "seccomp";
      if (plan.namespaces) return cat("PID namespace, ", signals);
      return plan.broker ? cat(host.landlock_scopes ? "Landlock scopes, " : "", "broker, subreaper") : "";
    }
    case Guarantee::protected_names:
      return plan.broker ? "broker" : "";
    default:
      return "no capabilities, no_new_privs, seccomp";
  }
}

std::string exception_for(Guarantee guarantee, const Plan& plan, const Host& host) {
  if (plan.broker || host.nested) return "";
  if (guarantee == Guarantee::files)
    return cat("writes through hard links", plan.namespaces ? "" : ", watches and extended attributes");
  if (guarantee == Guarantee::metadata) return "hard-linked files and standard streams";
  const bool open_sockets = guarantee == Guarantee::sockets && host.landlock_abi < landlock::kAbiWithUnixSockets;
  return open_sockets ? "sockets in the workspace or under a grant" : "";
}

std::string cause_for(Guarantee guarantee, const Host& host) {
  if (host.landlock_abi == 0) return "this kernel has no Landlock, or has it turned off";
  if (host.landlock_abi < landlock::kOldestAbi) return "this kernel's Landlock is older than Linux 5.19's";
  if (!host.no_seccomp.empty()) return host.no_seccomp;
  if (guarantee == Guarantee::protected_names || host.no_namespaces.empty()) return cat("no broker: ", host.no_broker);
  return cat("no namespaces (", host.no_namespaces, ") and no broker (", host.no_broker, ")");
}

}  // namespace

Plan make_plan(const Needs& needs, const Host& host) {
  Plan plan;
  plan.namespaces = host.no_namespaces.empty() && !host.nested;
  plan.network_namespace = plan.namespaces && !needs.net_all;
  plan.broker = host.no_broker.empty() && host.no_seccomp.empty() && !host.nested;
  if (plan.broker) {
    plan.broker_network = !plan.namespaces && !needs.net_all;
    plan.broker_sockets = plan.broker_network || host.landlock_abi < landlock::kAbiWithUnixSockets ||
                          !host.landlock_scopes || !host.pidfd_getfd;
    plan.broker_signals = !host.landlock_scopes;
  }
  for (std::size_t index = 0; index < kGuaranteeNames.size(); ++index) {
    const auto guarantee = static_cast<Guarantee>(index);
    Holding& holding = plan.holdings.emplace_back(Holding{guarantee, mechanism_for(guarantee, plan, needs, host)});
    if (!holding.mechanism.empty()) {
      holding.exception = exception_for(guarantee, plan, host);
      continue;
    }
    holding.cause = cause_for(guarantee, host);
    holding.waived = std::ranges::find(needs.waive, name_of(guarantee)) != needs.waive.end();
  }
  return plan;
}

bool landlock_sees_every_open(const Plan& plan, const Host& host) {
  return host.landlock_abi >= (plan.namespaces ? landlock::kAbiWithTruncate : landlock::kAbiWithDeviceIoctls);
}

Result<> check_plan(const Plan& plan) {
  std::vector<std::string> names;
  std::string cause;
  bool has_exceptions = false;
  for (const Holding& holding : plan.holdings) {
    if (holding.mechanism.empty() && holding.guarantee == Guarantee::files) {
      return fail(Code::sandbox_unavailable,
                  cat("cannot hold the guarantee 'files': ", holding.cause,
                      ". All others rest on it, so not even --waive files runs a command here"));
    }
    has_exceptions |= !holding.exception.empty();
    if (!holding.mechanism.empty() || holding.waived) continue;
    names.emplace_back(name_of(holding.guarantee));
    if (cause.empty()) cause = holding.cause;
  }
  if (names.empty()) return {};
  return fail(Code::sandbox_unavailable,
              cat("cannot hold the guarantee", names.size() > 1 ? "s '" : " '", join(names, "', '"),
                  "' on this host: ", cause, has_exceptions ? "; `beneath doctor` says what else that leaves open" : "",
                  ". To run all the same, add --waive ", join(names, " --waive ")));
}

}  // namespace beneath
