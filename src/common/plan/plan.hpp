#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/wire.hpp"

namespace beneath {

enum class Guarantee : std::uint8_t {
  files,
  metadata,
  sockets,
  network,
  processes,
  protected_names,
  secrets,
  kernel,
  last = kernel,
};

constexpr auto kGuaranteeNames = std::to_array<std::string_view>(
    {"files", "metadata", "sockets", "network", "processes", "protected-names", "secrets", "kernel"});
constexpr std::string_view name_of(Guarantee guarantee) { return kGuaranteeNames[static_cast<std::size_t>(guarantee)]; }

// What a host offers. Each `no_*` is the reason why a facility is missing, and empty if it is there.
struct Host {
  int landlock_abi = 0;
  bool landlock_scopes = false;  // Some kernels report ABI 6 and lack them.
  std::string no_seccomp;
  std::string no_namespaces;
  std::string no_broker;
  std::string no_tracer;  // Without one, a signal can make a trapped call fail with EINTR.
  bool pidfd_getfd = false;
  bool nested = false;  // Inside another Beneath, which holds the guarantees.
  WIRE_FIELDS(landlock_abi, landlock_scopes, no_seccomp, no_namespaces, no_broker, no_tracer, pidfd_getfd, nested)
};

// The part of a policy that bears on the choice of mechanisms.
struct Needs {
  bool net_all = false;
  std::vector<std::string> waive;
};

struct Holding {
  Guarantee guarantee = Guarantee::files;
  std::string mechanism;  // Empty if the guarantee is not held.
  std::string cause;      // Why it is not held.
  bool waived = false;
  std::string exception;  // What the mechanism leaves open on this host.
  WIRE_FIELDS(guarantee, mechanism, cause, waived, exception)
};

struct Plan {
  bool namespaces = false;  // User, mount, PID and IPC.
  bool network_namespace = false;
  bool broker = false;          // It does every write, and so holds the protected names.
  bool broker_sockets = false;  // It makes every connection itself.
  bool broker_network = false;  // It keeps TCP to this run's listeners and the grants.
  bool broker_signals = false;
  std::vector<Holding> holdings;  // One for each guarantee, in order.
  WIRE_FIELDS(namespaces, network_namespace, broker, broker_sockets, broker_network, broker_signals, holdings)
};

Plan make_plan(const Needs& needs, const Host& host);
// An older Landlock does not see a truncation, or an open for ioctls alone of a device that no mount view hides.
bool landlock_sees_every_open(const Plan& plan, const Host& host);
// `sandbox_unavailable` if a guarantee is neither held nor waived, with its name, the cause and the flag.
Result<> check_plan(const Plan& plan);

}  // namespace beneath
