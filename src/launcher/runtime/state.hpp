#pragma once

#include <string>

#include "beneath/runtime.hpp"
#include "launcher/runtime/activity.hpp"
#include "launcher/session/store.hpp"
#include "launcher/tools/tool_manager.hpp"
#include "launcher/workspace/workspace.hpp"

namespace beneath {

struct Runtime::State {
  const Workspace workspace;
  const std::string state_directory;
  const WorkspaceSandbox sandbox;
  SessionStore store;
  ResidentHelper resident;
  ToolManager tools;
  Activity activity;

  State(const Workspace& bound, const std::string& directory, const WorkspaceSandbox& paths, Policy policy,
        PermissionGateway gateway, Spec spec, std::string helper)
      : workspace(bound),
        state_directory(directory),
        sandbox(paths),
        store(directory),
        resident(std::move(spec), std::move(helper)),
        tools(std::move(policy), paths, std::move(gateway), resident) {}

  // Ends the background jobs and the helper. No call may be running.
  void stop_sandbox() {
    tools.end_jobs();
    resident.stop();
  }

  // `path` as an absolute path, not yet resolved, taken from the session's workdir.
  Result<std::string> from_workdir(const std::string& session, const std::string& path);
};

}  // namespace beneath
