#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "beneath/tool.hpp"
#include "common/base/error.hpp"
#include "common/plan/file_request.hpp"
#include "launcher/workspace/workspace_sandbox.hpp"

// Each tool is described here once. Help, MCP schemas and argument checks all follow from the description.
namespace beneath {

struct Tool {
  ToolInfo info;
  std::optional<FileOp> op;  // Nothing for bash and job.
  std::string_view path;     // The parameter that names its first path,
  Operation operation;       // and what is done to that.
};

constexpr std::string_view kJobTool = "job";

// All but `job`, which only looks at a command that the rules have let through, or ends it.
std::vector<ToolInfo> tools_under_rules();

// `unknown_tool`, with the names that there are.
Result<const Tool*> find_tool(std::string_view name);
// `invalid_arguments` for one that is unknown, missing, of another type or out of range.
Result<> check_arguments(const Tool& tool, const Fields& arguments);

// For arguments that have passed the check. One that was left out is empty, false or nothing.
const std::string& text_argument(const Fields& arguments, std::string_view name);
bool flag_argument(const Fields& arguments, std::string_view name);
std::optional<double> number_argument(const Fields& arguments, std::string_view name);

// A failure as a tool's result, with its context as the metadata.
ToolResult result_of(const Error& error);

}  // namespace beneath
