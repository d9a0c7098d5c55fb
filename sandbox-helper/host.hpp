#pragma once

#include <optional>

#include "plan/plan.hpp"
#include "plan/spec.hpp"

namespace beneath {

// Tries all that the plan depends on, but for namespaces, which are tried by entering them.
void probe_host(Host& host);

// What an enclosing Beneath holds, if there is one.
std::optional<Spec> ask_outer_beneath();
// Inside another Beneath its broker does the writing and connecting, by its own policy. So `inner` is accepted only if
// it asks for nothing else, and then takes over the outer private home and proxy.
Result<> adopt_outer(Spec& inner, const Spec& outer);

}  // namespace beneath
