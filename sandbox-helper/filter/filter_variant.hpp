#pragma once

namespace beneath {

// The seccomp program is compiled at build time, once for each combination of these. Without kBroker, what the others
// would trap is refused instead.
enum FilterVariant : unsigned {
  kBroker = 1,
  kTrapSockets = 2,
  kTrapSignals = 4,
  kNoNamespaces = 8,   // Files, System V IPC and the network are the host's.
  kLeaveOpenat2 = 16,  // For a caller that only reads by openat2, where Landlock would refuse it anything else.
  kFilterVariants = 32,
};

}  // namespace beneath
