#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "common/protect/history.hpp"
#include "sandbox-helper/broker/locks.hpp"
#include "sandbox-helper/broker/name_guard.hpp"

namespace beneath::broker {

// One job's use of the ledger. It reads nothing until a command changes the repository or a protected file. Safe for
// concurrent use.
class UserVersions {
 public:
  UserVersions(NameGuard& guard, Locks& locks, const Alarm& alarm);

  // These give nothing while the history has not been read far enough, and read a little more of it each time.
  // With no version, the first asks whether the user had any.
  std::optional<bool> had(const std::string& path, const Version* version);
  std::optional<bool> is_tracked(const std::string& path);
  // For what is about to be replaced or removed.
  Result<> note(const std::string& path, const Version& version);
  // Fails with `protected_path` if the new config of the root's repository would send a push elsewhere.
  Result<> change_targets(const std::string& config, const PushTargets& before, const PushTargets& after);

  // Whether the change is to the repository, and begin() must come first. The caller holds the lock on paths.
  bool lacks_turn(const Mutation& mutation, const Site& site);
  Result<> begin();
  // While this is false, tend() must be called now and then. The alarm rings when it becomes so.
  bool idle() const { return !in_turn_; }
  // Ends the turn once the repository has been left alone for a while, so that the user's next commit is the user's.
  void tend();
  // Once the job's processes are gone.
  void finish();

 private:
  Result<> begin_locked();
  void end(bool writers_gone);
  std::optional<bool> in_history(const std::string& name, const Version* version);

  NameGuard& guard_;
  Locks& locks_;
  const Alarm& alarm_;
  const std::string repository_;
  const std::string folded_repository_;
  std::atomic<bool> in_turn_ = false;
  std::atomic<bool> index_changed_ = false;
  std::atomic<Clock::time_point> last_change_;

  std::mutex mutex_;
  Ledger ledger_;
  std::optional<Ledger::Turn> turn_;
  std::map<std::string, PathHistory> histories_;
};

}  // namespace beneath::broker
