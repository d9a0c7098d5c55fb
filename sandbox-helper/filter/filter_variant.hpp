#pragma once

namespace beneath {

// The seccomp program is compiled at build time, once for each combination of these. Without kBroker, what the others
// would trap is refused instead.
enum FilterVariant : unsigned {
  kBroker = 1,
  kTrapSockets = 2,
  kTrapSignals = 4,
  kNoNamespaces = 8,  // Files, System V IPC and the network are the host's.
  kHostNetwork = 16,  // The broker keeps the command to its own part of the host's network.
  kFilterVariants = 32,
  kForSupervisor = kFilterVariants,  // One more program, which combines with nothing.
};

// Each program starts with this many instructions, which kill a caller of another architecture.
constexpr int kArchitectureCheckLength = 3;

}  // namespace beneath
