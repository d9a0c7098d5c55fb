#pragma once

#include <string>

#include "common/base/error.hpp"
#include "common/plan/outcome.hpp"
#include "common/plan/spec.hpp"

namespace beneath {

// A few printable lines, each ending in a newline, on what was denied, by which rule, and the flag that grants it.
// Empty when there is nothing worth saying: after a success only protected names and the network are mentioned.
// `program` is the command's argv[0], for a hint where it exists outside and could not be started inside.
std::string explain(const Outcome& outcome, const Spec& spec, const std::string& program = {});
Result<> write_report(const std::string& file, const Outcome& outcome, const Spec& spec);

}  // namespace beneath
