#pragma once

#include <string>
#include <string_view>

#include "launcher/workspace/workspace_sandbox.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {

inline WorkspaceSandbox sandbox_of(const Scratch& scratch) { return must(WorkspaceSandbox::make({scratch.root})); }

// "=RELATIVE", or the name of the error's code.
inline std::string answer(const WorkspaceSandbox& sandbox, std::string_view path, Operation operation) {
  const auto checked = sandbox.check(path, operation);
  return checked ? "=" + checked->relative() : std::string(name_of(checked.error().code));
}

}  // namespace beneath::test
