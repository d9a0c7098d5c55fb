#pragma once

#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"
#include "common/plan/spec.hpp"

namespace beneath {

// Makes it if need be. Fails if another user owns it, or can write to it.
Result<Fd> open_own_directory(const std::string& path);
// This user's own directory in a temp directory of the host.
std::string own_directory_in(const std::string& base);

// The brokers' own, which no command can open.
struct StateFiles {
  Fd lock;  // By which the brokers of one workspace take turns.
  Fd ledger;
  Fd refused_dir;
};

// Makes the state directory, and the private home and those files in it.
Result<StateFiles> prepare_state(const Spec& spec);
// Makes it if need be. Nothing if that fails, and the journal then says that it cannot save.
Fd open_undo_store(const Spec& spec);
// For `beneath status` and `beneath prune`, until the lock file is closed.
Result<> mark_as_running(const Spec& spec, int lock_file);

// To be called once confined: an earlier run may have planted links in the private home.
Result<> plant_seeds(const std::string& home, const std::vector<Seed>& seeds);

// The private temp directory of a host without namespaces. It lies in a directory of this user's own, since a
// confined process can remove it only with a right on its parent.
struct TempDirectory {
  static Result<TempDirectory> make(const std::string& base);
  void remove() const;

  std::string path;
  Fd parent;
};

}  // namespace beneath
