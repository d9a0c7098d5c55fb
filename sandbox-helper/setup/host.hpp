#pragma once

#include <optional>

#include "common/plan/plan.hpp"
#include "common/plan/spec.hpp"

namespace beneath {

// Tries all that the plan depends on. Namespaces can only be ruled out here; the proof of them is to enter them.
Host probe_host(bool try_namespaces);

// What an enclosing Beneath holds, if there is one.
std::optional<Spec> ask_outer_beneath();
// Inside another Beneath its broker does the writing and connecting, by its own policy. So `inner` is accepted only if
// it asks for nothing else, and then takes over the outer private home and proxy.
Result<> adopt_outer(Spec& inner, const Spec& outer);

}  // namespace beneath
