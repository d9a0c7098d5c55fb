#pragma once

namespace beneath {

// The seccomp program is compiled at build time, once for each combination of these. Without kBroker, what the others
// would trap is refused instead.
enum FilterVariant : unsigned {
  kBroker = 1,
  kTrapSockets = 2,
  kTrapSignals = 4,
  kHostIpc = 8,  // No namespaces: System V IPC and the network are the host's.
  kFilterVariants = 16,
};

}  // namespace beneath
