#pragma once

#include <optional>

#include "plan/protocol.hpp"
#include "sandbox-helper/command.hpp"
#include "sandbox-helper/private_dirs.hpp"

namespace beneath {

// What set-up has got as far as making. It is kept apart from the result, since it is wanted after a failure too.
struct Progress {
  Ready ready;
  std::vector<Fd> for_launcher;
  TempDirectory temp;
};

// Confines this process by the spec; with namespaces, it returns in a new process that is PID 1 of them.
Result<Sandbox> set_up(Setup setup, Progress& progress);

}  // namespace beneath
