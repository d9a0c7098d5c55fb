#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/error.hpp"

namespace beneath {

// Forks into new user, mount, PID and IPC namespaces, and there calls `furnish`. If all of that works it returns
// nothing, in the child, which is PID 1; the parent only waits for it and exits. If any step fails it returns the
// reason, in the parent, which is as it was. On Ubuntu the first step succeeds and a later one fails.
std::optional<std::string> enter_namespaces(const std::function<Result<>()>& furnish);

// A network namespace with only its loopback device up.
Result<> enter_network_namespace();

}  // namespace beneath
