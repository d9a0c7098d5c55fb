#pragma once

namespace beneath {

// The seccomp program is compiled at build time, once for each combination of these. Without kBroker, what the others
// would trap is refused instead.
enum FilterVariant : unsigned {
  kBroker = 1,
  kTrapTimes = 2,
  kTrapSockets = 4,
  kTrapSignals = 8,
  kHostIpc = 16,  // No namespaces: System V IPC and the network are the host's.
  kFilterVariants = 32,
};

}  // namespace beneath
