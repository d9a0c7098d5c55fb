#pragma once

#include <string>

#include "common/plan/outcome.hpp"
#include "common/plan/spec.hpp"

namespace beneath {

// What there is to say about one denial. The text is raw: escape it before printing.
struct Advice {
  std::string what;    // "write /etc/x"
  std::string rule;    // Why it was denied.
  std::string flag;    // The flag that grants it. Empty where none does, or none should be offered.
  std::string remedy;  // What else to do.
  bool noise = false;  // Programs try this all the time, and get by without it.
};

Advice advise(const Denial& denial, const Spec& spec);
// What a well-known program needs inside, which no denial shows. Empty for most.
std::string tip_for(const std::string& program, const Outcome& outcome, const Spec& spec);
// For a program that could not be started inside. `what` is empty if the sandbox is not the cause.
Advice advise_on_program(const std::string& program, const Spec& spec);

}  // namespace beneath
