#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "beneath/error.hpp"
#include "beneath/history.hpp"
#include "beneath/session.hpp"
#include "beneath/tool.hpp"

namespace beneath {

enum class PathUse { read, write, chdir };

// Bound for life to one workspace, one session store and one helper. Made by RuntimeBundle. Safe for concurrent use.
// Once a rebuild has replaced it, whatever can fail answers `invalid_root`.
class Runtime {
 public:
  struct State;
  explicit Runtime(std::unique_ptr<State> state);
  ~Runtime();

  const std::string& workspace_root() const;
  // Where new sessions start, from the root.
  const std::string& workdir() const;
  // This workspace's own directory outside the sandbox's reach. It exists once start() has succeeded.
  const std::string& state_directory() const;

  // Starts the helper now. Otherwise the first call does, and a call after its death starts another.
  Result<> start();
  // 0 while there is none.
  pid_t helper_pid() const;

  // Blocks until the tool has ended and the call is recorded. Every failure is a result.
  ToolResult call(std::string_view tool, const Fields& arguments, const CallOptions& options = {});

  // How the file tools would judge `path`: its resolved form from the root, or their error. Changes nothing.
  Result<std::string> check_path(const std::string& path, PathUse use = PathUse::read) const;
  // The ways to complete the last component of `typed`, sorted, each in full and with "/" after a directory. A relative
  // path starts from the workdir of `session`, as in a command; with no session from the root, as in a file tool.
  // Nothing outside the root is ever listed.
  std::vector<std::string> file_candidates(const std::string& typed, const std::string& session = {}) const;

  // The steps of all the sandboxes in this workspace, newest first.
  Result<std::vector<StepInfo>> steps(std::size_t most = 100) const;
  Result<Changes> changes(const StepChoice& choice = {}) const;
  // For the user to ask for. Do not offer it to a model as a tool.
  Result<UndoResult> undo(const UndoRequest& request = {});

  // The id of a draft, which is stored, and listed, from its first call on.
  std::string new_session(std::string title = {});
  // The latest first. This and the next two create nothing on disk.
  Result<std::vector<SessionInfo>> list_sessions() const;
  Result<SessionInfo> session_info(const std::string& session) const;
  // With the `last` entries of its history.
  Result<Session> load_session(const std::string& session, std::int64_t last = INT64_MAX) const;
  // As `cd`: a relative path starts from the session's workdir. Returns the new one. Anything outside is an error.
  Result<std::string> update_session_workdir(const std::string& session, const std::string& path);
  // Folds all but the `keep` latest entries into short records.
  Result<Compaction> compact_session(const std::string& session, std::int64_t keep = 10);

 private:
  friend class RuntimeBundle;
  std::unique_ptr<State> state_;
};

}  // namespace beneath
