#pragma once

#include "common/kernel/landlock.hpp"
#include "common/plan/plan.hpp"
#include "sandbox-helper/setup/places.hpp"
#include "sandbox-helper/setup/shared_dirs.hpp"

namespace beneath {

// The two Landlock layers. The helper and its brokers live in the outer one; each command also gets the inner one, in
// which, where there is a broker, no file can be written at all. So a command cannot trace or signal a broker, and
// gains nothing by changing a call's arguments after the broker has let it go on.
struct Domains {
  landlock::Ruleset outer;
  landlock::Ruleset inner;
};

struct DomainExtras {
  int temp_parent = -1;  // Without namespaces.
  int program = -1;      // sandbox-helper itself, which the worker is started from.
  bool streams = false;  // Whether the command inherits ours, and so may open them again as /dev/stderr.
  const SharedDirs* shared = nullptr;
  int refused_dir = -1;
};

Result<Domains> make_domains(const Places& places, const Plan& plan, const Host& host, const DomainExtras& extras);

// Some filesystems take a rule and then ignore it.
Result<> check_root_is_usable(const Place& root);

}  // namespace beneath
