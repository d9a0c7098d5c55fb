#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "beneath/tool.hpp"
#include "common/plan/outcome.hpp"
#include "launcher/tools/output_buffer.hpp"
#include "launcher/tools/resident_helper.hpp"
#include "launcher/workspace/workspace_sandbox.hpp"

namespace beneath {

// Refuses what no program could be given as an argument.
Result<> check_command(const std::string& command);

// How a command ended, in the terms of a tool's result.
struct BashEnd {
  Code code = Code::ok;
  std::string notes;  // Whole lines, to follow the output.
  Fields metadata;
  Outcome outcome;

  ToolResult with(const OutputBuffer& output) const;
};

// A command of the bash tool that has been started. Dropping it ends its whole tree.
class BashCommand {
 public:
  // Runs the `command` of checked arguments. `longest` is the user's limit, which the arguments cannot raise.
  static Result<BashCommand> start(ResidentHelper& resident, const Fields& arguments, const CheckedPath& workdir,
                                   std::optional<std::chrono::milliseconds> longest);

  // Waits for its end, and meanwhile gives its output to `sink` and heeds `options`.
  Result<BashEnd> finish(const std::function<void(std::string_view)>& sink, const CallOptions& options);

 private:
  explicit BashCommand(const Spec& spec) : spec_(spec) {}

  const Spec& spec_;
  std::string workdir_;
  std::optional<std::chrono::milliseconds> timeout_;
  bool users_limit_ = false;
  Fd output_;
  Fd output_writer_;  // Stays open here too, so that the job's end is the only event to wait for.
  std::shared_ptr<Helper> helper_;
  Job job_;
};

// A number of seconds from a tool's arguments, cut to what a clock can hold.
std::chrono::milliseconds duration_of(double seconds);

}  // namespace beneath
