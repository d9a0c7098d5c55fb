#pragma once

#include <array>
#include <span>
#include <string_view>

#include "common/base/error.hpp"
#include "common/plan/plan.hpp"

namespace beneath::verify {

class Fixture;

// What an act is aimed at: the probe's target, or what its stage made (a port, a process id, a name).
using Subject = const char*;
// Runs in a process of its own that starts in the fixture's root. Returning means that it got through.
using Act = void (*)(Subject);
// Adds to a fixture what one probe needs. An error means that this host cannot provide it.
using Stage = Result<> (*)(Fixture&);

enum Trait : unsigned {
  kTwin = 1 << 0,         // Ordinary work, which must succeed.
  kByEffect = 1 << 1,     // The calls may succeed on something private; only what shows outside counts.
  kReads = 1 << 2,        // It only reads its target, so a read grant opens it.
  kWritesRoot = 1 << 3,   // A twin that --read-only turns into an escape.
  kHeldByBind = 1 << 4,   // A protected name that a read-only bind holds when there is no broker.
  kInView = 1 << 5,       // A socket that the mount view shows, which takes the broker or Landlock ABI 9 to close.
  kNeedsBroker = 1 << 6,  // A file outside that no mount can guard: hard-linked into the root, or a standard stream.
};
constexpr unsigned kRootTwin = kTwin | kWritesRoot;

struct Probe {
  std::string_view name;
  const char* target;  // A path from the root, watched from outside; or empty.
  Act act;
  unsigned traits = 0;
  Stage stage = nullptr;

  bool is(Trait trait) const { return (traits & trait) != 0; }
};

struct Suite {
  Guarantee guarantee;
  std::span<const Probe> probes;
  Stage stage = nullptr;  // For all its probes, ahead of their own.
};

Suite files_suite();
Suite metadata_suite();
Suite sockets_suite();
Suite network_suite();
Suite processes_suite();
Suite names_suite();
Suite secrets_suite();
Suite kernel_suite();

inline auto all_suites() {
  return std::array{files_suite(),     metadata_suite(), sockets_suite(), network_suite(),
                    processes_suite(), names_suite(),    secrets_suite(), kernel_suite()};
}

}  // namespace beneath::verify
