#pragma once

#include <optional>

#include "common/plan/protocol.hpp"
#include "sandbox-helper/setup/namespaces.hpp"
#include "sandbox-helper/setup/private_dirs.hpp"
#include "sandbox-helper/supervisor/command.hpp"

namespace beneath {

// What set-up has got as far as making. It is kept apart from the result, since it is wanted after a failure too.
struct Progress {
  Ready ready;
  std::vector<Fd> for_launcher;
  TempDirectory temp;
  std::shared_ptr<SharedDirs> shared;
};

// Confines this process by the spec. `fresh` are the namespaces that it was born in, if any. Otherwise it tries to
// enter some, unless progress says why it cannot, and then returns in a new process that is PID 1 of them.
Result<Sandbox> set_up(Setup setup, FreshNamespaces* fresh, Progress& progress);

}  // namespace beneath
