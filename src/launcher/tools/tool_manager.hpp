#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "beneath/policy.hpp"
#include "beneath/tool.hpp"
#include "launcher/gateway/approvals.hpp"
#include "launcher/gateway/gateway.hpp"
#include "launcher/tools/background_jobs.hpp"
#include "launcher/tools/clearance.hpp"
#include "launcher/tools/registry.hpp"
#include "launcher/tools/resident_helper.hpp"
#include "launcher/workspace/workspace_sandbox.hpp"

namespace beneath {

// Takes a call through the registry, the path check and the gateway to the helper. Safe for concurrent use.
class ToolManager {
 public:
  ToolManager(Policy policy, WorkspaceSandbox sandbox, PermissionGateway gateway, ResidentHelper& resident);

  // `workdir` is where a command starts unless its arguments say otherwise.
  ToolResult call(std::string_view name, const Fields& arguments, const std::string& workdir,
                  const CallOptions& options);
  // No call may be running.
  void end_jobs() { jobs_.end_all(); }

 private:
  Result<ToolResult> call_bash(const Tool& tool, const Fields& arguments, const std::string& workdir,
                               const CallOptions& options, Outcome& outcome);
  Result<ToolResult> call_file_tool(const Tool& tool, const Fields& arguments, const CallOptions& options);
  Result<FileRequest> clear_paths(const Tool& tool, const Fields& arguments, Clearance& clearance) const;
  Failure refuse_path(const std::string& path, Operation operation, Error error, const Clearance& clearance) const;
  Result<> pass(const Clearance& clearance, const CallOptions& options);
  Result<> report(const Outcome& outcome);

  const Policy policy_;
  const WorkspaceSandbox sandbox_;
  const PermissionGateway gateway_;
  ResidentHelper& resident_;
  Approvals approvals_;
  std::mutex report_mutex_;
  std::optional<Outcome> reported_;
  BackgroundJobs jobs_{[this](const Outcome& outcome) { (void)report(outcome); }};  // Last, since its threads report.
};

}  // namespace beneath
