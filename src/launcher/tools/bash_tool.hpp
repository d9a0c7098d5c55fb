#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "beneath/tool.hpp"
#include "common/plan/outcome.hpp"
#include "launcher/tools/resident_helper.hpp"
#include "launcher/workspace/workspace_sandbox.hpp"

namespace beneath {

struct BashRun {
  ToolResult result;
  Outcome outcome;
};

// Refuses what no program could be given as an argument.
Result<> check_command(const std::string& command);

// Runs the `command` of checked arguments. `longest` is the user's limit, which the arguments cannot raise.
Result<BashRun> run_bash(ResidentHelper& resident, const Fields& arguments, const CheckedPath& workdir,
                         std::optional<std::chrono::milliseconds> longest, const CallOptions& options);

}  // namespace beneath
