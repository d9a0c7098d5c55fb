#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "beneath/session.hpp"
#include "common/base/error.hpp"
#include "launcher/session/database.hpp"

namespace beneath {

// Cuts an entry down to a short record.
void fold(HistoryEntry& entry);

// The sessions of one root. Safe for concurrent use, also by several processes. Nothing is created until a first
// entry is appended; what append() has acknowledged survives the death of the process.
class SessionStore {
 public:
  static constexpr std::int64_t kSchemaVersion = 1;
  static constexpr std::int64_t kDaysKept = 90;

  explicit SessionStore(std::string directory) : directory_(std::move(directory)) {}

  std::string new_draft(std::string title, std::string workdir);
  // `not_found` unless this is a draft or a stored session.
  Result<> check(const std::string& id);
  Result<SessionInfo> info(const std::string& id);
  Result<std::vector<SessionInfo>> list();
  Result<Session> load(const std::string& id, std::int64_t last);

  Result<> append(const std::string& id, const HistoryEntry& entry);
  Result<> set_workdir(const std::string& id, const std::string& workdir);
  Result<Compaction> compact(const std::string& id, std::int64_t keep);
  // Removes the sessions that have had no call for kDaysKept, and counts them. Each new session does so too.
  Result<std::int64_t> expire(bool only_count);
  // Gives up the connection. The next use opens another.
  void close();

 private:
  Result<bool> open_existing();
  Result<> open_or_create();
  Result<std::int64_t> number_of(const std::string& id);
  Result<std::vector<SessionInfo>> select_sessions(std::int64_t number);
  Result<std::vector<std::pair<std::int64_t, HistoryEntry>>> select_entries(std::int64_t after, std::int64_t through);
  Result<> insert(std::int64_t number, const HistoryEntry& entry);
  Result<std::int64_t> remove_expired(bool only_count);
  std::string path() const { return directory_ + "/sessions.db"; }

  const std::string directory_;
  std::mutex mutex_;
  std::unique_ptr<Database> database_;
  bool has_schema_ = false;
  std::map<std::string, SessionInfo> drafts_;
  std::pair<std::string, std::int64_t> last_used_;  // Saves a query on nearly every call.
};

}  // namespace beneath
