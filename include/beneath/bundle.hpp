#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "beneath/error.hpp"
#include "beneath/policy.hpp"
#include "beneath/runtime.hpp"

namespace beneath {

struct BundleOptions {
  std::string start = ".";                // The first workdir, from which the root is inferred.
  std::optional<std::string> root;        // Taken as given instead. It holds until the first rebuild.
  Policy policy;                          // Added to the user's configuration, in every workspace. Paths are absolute.
  std::vector<std::string> policy_files;  // As --policy.
  std::vector<PermissionRule> rules;      // Ahead of the configuration's.
  std::string helper;                     // The path of sandbox-helper, if it is not where it was installed.
};

// The configuration, the runtime, the root and the workdir of one workspace, which are replaced together or not at all.
// Safe for concurrent use.
class RuntimeBundle {
 public:
  // Reads the configuration. Starts nothing and creates nothing: see Runtime::start.
  static Result<std::unique_ptr<RuntimeBundle>> open(BundleOptions options);
  // No call may be running.
  ~RuntimeBundle();

  std::shared_ptr<Runtime> runtime() const;
  std::string workspace_root() const { return runtime()->workspace_root(); }
  std::string workdir() const { return runtime()->workdir(); }

  // Infers a root from `path`, builds everything anew for it, starts its helper, swaps, and ends the old helper.
  // `busy` while a call, a compaction or another rebuild runs. After any failure the old workspace goes on working.
  Result<> rebuild_workspace(const std::string& path);

  enum class Moved { workdir, workspace };
  // Within the root this is update_session_workdir, and elsewhere rebuild_workspace, after which `session` is of no
  // use. A relative path starts from the session's workdir.
  Result<Moved> change_directory(const std::string& session, const std::string& path);
  // As Runtime::file_candidates, for change_directory: directories only, and anywhere.
  std::vector<std::string> directory_candidates(const std::string& typed, const std::string& session) const;

 private:
  RuntimeBundle(BundleOptions options, std::shared_ptr<Runtime> runtime);

  const BundleOptions options_;
  mutable std::mutex mutex_;
  std::shared_ptr<Runtime> runtime_;
};

}  // namespace beneath
