#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/base/error.hpp"

// What Beneath keeps on the disk for each workspace.
namespace beneath::history {

struct RunningSandbox {
  pid_t launcher;
  std::string command;  // Empty if it cannot be seen.
};
std::vector<RunningSandbox> running_sandboxes(const std::string& state_dir);

struct KeptState {
  std::string directory;
  std::string root;  // Empty if it is not known.
  std::string undo_store;
};
std::vector<KeptState> all_kept_state();

struct Pruned {
  std::string what;  // For a person.
  std::int64_t bytes = 0;
};
// Removes the state of roots that are gone, and old steps and sessions; with `all`, the state of every root. It
// leaves logins, and the state of a root where a sandbox is running.
std::vector<Pruned> prune(bool all, bool dry_run);

}  // namespace beneath::history
