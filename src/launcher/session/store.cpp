#include "launcher/session/store.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <thread>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace beneath {
namespace {

// An entry's key is its session's number above its own. One tree then serves without an index or counters, and
// recording a call writes a single page.
constexpr std::int64_t key_of(std::int64_t session, std::int64_t entry) { return (session << 32) + entry; }

constexpr std::size_t kFoldedBytes = 160;
constexpr std::size_t kTitleBytes = 60;
constexpr std::int64_t kCompactionBatch = 64;

std::string first_line(std::string_view text, std::size_t limit) {
  return std::string(clip(text.substr(0, text.find('\n')), limit));
}

// For a user with no home the directory lies under /tmp, where someone else may have got there first.
Result<> check_directory(const std::string& directory) {
  struct stat status{};
  if (::lstat(directory.c_str(), &status) != 0) return fail_errno(directory);
  if (S_ISDIR(status.st_mode) && status.st_uid == ::geteuid()) return {};
  return fail(Code::permission_denied,
              cat(directory, " is not a directory of your own, so no sessions are kept there"));
}

std::int64_t size_of(const HistoryEntry& entry) {
  return static_cast<std::int64_t>(entry.subject.size() + entry.arguments.size() + entry.content.size());
}

}  // namespace

void fold(HistoryEntry& entry) {
  if (entry.content.size() > kFoldedBytes) {
    // A refusal's reason is worth more than the start of an output.
    const std::size_t limit = entry.code == "ok" ? kFoldedBytes / 2 : kFoldedBytes * 2;
    const std::string line = first_line(entry.content, limit);
    if (line.size() + kFoldedBytes / 4 < entry.content.size()) {
      entry.content = cat(line, " [", entry.content.size(), " bytes in all]");
    }
  }
  if (entry.arguments.size() > kFoldedBytes) entry.arguments = "{}";
  entry.compacted = true;
}

Result<bool> SessionStore::open_existing() {
  if (has_schema_) return true;
  if (!database_) {
    if (::access(path().c_str(), F_OK) != 0) return errno == ENOENT ? Result<bool>(false) : fail_errno(path());
    TRY(check_directory(directory_));
    auto database = TRY(Database::open(path()));
    // With a write-ahead log, NORMAL syncs only at checkpoints: a power cut may lose the last calls, never the store.
    for (const char* pragma :
         {"PRAGMA synchronous = NORMAL", "PRAGMA cache_size = -256", "PRAGMA journal_size_limit = 8388608"}) {
      TRY(database->run(pragma));
    }
    database_ = std::move(database);
  }
  const std::int64_t version = TRY(database_->number("PRAGMA user_version"));
  if (version > kSchemaVersion) {
    return fail(Code::invalid_config, cat("the session store ", path(), " has schema version ", version,
                                          ", from a newer Beneath; upgrade, or move the file aside"));
  }
  has_schema_ = version > 0;
  return has_schema_;
}

Result<> SessionStore::open_or_create() {
  if (TRY(open_existing())) return {};
  TRY(make_directories(directory_, 0700));
  TRY(check_directory(directory_));
  // Exclusive, because closing a descriptor of a store in use would drop this process's locks on it.
  if (const auto made = open_at(AT_FDCWD, path(), O_WRONLY | O_CREAT | O_EXCL, 0600);
      !made && made.error().code != Code::already_exists) {
    return Failure(made.error());
  }
  if (TRY(open_existing())) return {};
  if (!database_) return fail_errno(path(), ENOENT);
  // SQLite does not wait for the lock that this switch needs, and another process may be making it too.
  for (int attempt = 0;; ++attempt) {
    const Result<> switched = database_->run("PRAGMA journal_mode = WAL");
    if (switched) break;
    if (switched.error().code != Code::busy || attempt == 1000) return switched;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  const auto steps = [&]() -> Result<> {
    if (TRY(database_->number("PRAGMA user_version")) > 0) return {};
    TRY(database_->run("CREATE TABLE sessions (number INTEGER PRIMARY KEY, id UNIQUE, title, workdir)"));
    TRY(
        database_->run("CREATE TABLE history (key INTEGER PRIMARY KEY, time, tool, subject, arguments, code, content, "
                       "metadata, compacted)"));
    return database_->run("PRAGMA user_version = 1");
  };
  TRY(database_->transaction(steps));
  TRY(open_existing());
  return {};
}

Result<std::int64_t> SessionStore::number_of(const std::string& id) {
  if (has_schema_ && !id.empty() && id == last_used_.first) return last_used_.second;
  std::int64_t number = 0;
  if (TRY(open_existing())) number = TRY(database_->number("SELECT number FROM sessions WHERE id = ?", {id}));
  if (number == 0) return fail(Code::not_found, cat("this workspace has no session '", first_line(id, 64), "'"));
  last_used_ = {id, number};
  return number;
}

Result<std::vector<SessionInfo>> SessionStore::select_sessions(std::int64_t number) {
  std::vector<SessionInfo> sessions;
  TRY(
      database_->run("SELECT id, title, workdir, time, key & 0xffffffff FROM sessions JOIN history "
                     "ON key = (SELECT max(key) FROM history WHERE key < (number + 1) << 32) "
                     "WHERE number BETWEEN ? AND ? ORDER BY time DESC, number DESC",
                     {number, number == 0 ? INT64_MAX : number}, [&](Database::Row row) {
                       sessions.push_back({row.text(0), row.text(1), row.text(2), row.number(3), row.number(4)});
                     }));
  if (number != 0 && sessions.empty()) return fail(Code::io_error, cat("the session store ", path(), " is damaged"));
  return sessions;
}

Result<std::vector<std::pair<std::int64_t, HistoryEntry>>> SessionStore::select_entries(std::int64_t after,
                                                                                        std::int64_t through) {
  std::vector<std::pair<std::int64_t, HistoryEntry>> entries;
  TRY(database_->run(
      "SELECT * FROM history WHERE key > ? AND key <= ? ORDER BY key", {after, through}, [&](Database::Row row) {
        entries.emplace_back(row.number(0), HistoryEntry{row.number(1), row.text(2), row.text(3), row.text(4),
                                                         row.text(5), row.text(6), row.text(7), row.number(8) != 0});
      }));
  return entries;
}

Result<> SessionStore::insert(std::int64_t number, const HistoryEntry& entry) {
  return database_->run(
      "INSERT INTO history VALUES (1 + coalesce((SELECT max(key) FROM history WHERE key > ?1 AND key < ?2), ?1), "
      "?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)",
      {key_of(number, 0), key_of(number + 1, 0), entry.time, entry.tool, entry.subject, entry.arguments, entry.code,
       entry.content, entry.metadata, std::int64_t{entry.compacted}});
}

std::string SessionStore::new_draft(std::string title, std::string workdir) {
  std::string id = random_name(12);
  const std::lock_guard lock(mutex_);
  drafts_[id] = {id, std::move(title), std::move(workdir), std::time(nullptr)};
  return id;
}

Result<> SessionStore::check(const std::string& id) {
  const std::lock_guard lock(mutex_);
  if (!drafts_.contains(id)) TRY(number_of(id));
  return {};
}

Result<SessionInfo> SessionStore::info(const std::string& id) { return TRY(load(id, 0)).info; }

Result<std::vector<SessionInfo>> SessionStore::list() {
  const std::lock_guard lock(mutex_);
  if (!TRY(open_existing())) return std::vector<SessionInfo>();
  return select_sessions(0);
}

Result<Session> SessionStore::load(const std::string& id, std::int64_t last) {
  const std::lock_guard lock(mutex_);
  if (const auto draft = drafts_.find(id); draft != drafts_.end()) return Session{draft->second};
  const std::int64_t number = TRY(number_of(id));
  Session session;
  session.info = TRY(select_sessions(number)).front();
  if (last <= 0) return session;
  const std::int64_t end = key_of(number, session.info.calls);
  for (auto& [key, entry] : TRY(select_entries(end - std::min(last, session.info.calls), end))) {
    session.history.push_back(std::move(entry));
  }
  return session;
}

Result<> SessionStore::append(const std::string& id, const HistoryEntry& entry) {
  const std::lock_guard lock(mutex_);
  const auto draft = drafts_.find(id);
  if (draft == drafts_.end()) return insert(TRY(number_of(id)), entry);

  TRY(open_or_create());
  std::string title = draft->second.title;
  if (title.empty()) title = first_line(entry.subject.empty() ? entry.tool : entry.subject, kTitleBytes);
  const auto steps = [&]() -> Result<> {
    const std::int64_t number =
        TRY(database_->number("INSERT INTO sessions (id, title, workdir) VALUES (?, ?, ?) RETURNING number",
                              {id, title, draft->second.workdir}));
    TRY(insert(number, entry));
    TRY(remove_expired(false));
    return {};
  };
  TRY(database_->transaction(steps));
  drafts_.erase(draft);
  return {};
}

Result<> SessionStore::set_workdir(const std::string& id, const std::string& workdir) {
  const std::lock_guard lock(mutex_);
  if (const auto draft = drafts_.find(id); draft != drafts_.end()) {
    draft->second.workdir = workdir;
    return {};
  }
  const std::int64_t number = TRY(number_of(id));
  return database_->run("UPDATE sessions SET workdir = ? WHERE number = ?", {workdir, number});
}

Result<Compaction> SessionStore::compact(const std::string& id, std::int64_t keep) {
  const std::int64_t old = TRY(info(id)).calls - std::max<std::int64_t>(keep, 0);
  Compaction done;
  // In batches, so that memory stays flat and calls are recorded meanwhile.
  for (std::int64_t first = 0; first < old; first += kCompactionBatch) {
    const std::lock_guard lock(mutex_);
    const std::int64_t number = TRY(number_of(id));
    const auto steps = [&]() -> Result<> {
      const std::int64_t last = std::min(first + kCompactionBatch, old);
      for (auto& [key, entry] : TRY(select_entries(key_of(number, first), key_of(number, last)))) {
        if (entry.compacted) continue;
        const std::int64_t before = size_of(entry);
        fold(entry);
        TRY(database_->run("UPDATE history SET arguments = ?, content = ?, compacted = 1 WHERE key = ?",
                           {entry.arguments, entry.content, key}));
        done.entries += 1;
        done.bytes_saved += before - size_of(entry);
      }
      return {};
    };
    TRY(database_->transaction(steps));
  }
  return done;
}

// The newest stays, so that its number is never given to another while some process remembers it.
Result<std::int64_t> SessionStore::remove_expired(bool only_count) {
  std::vector<std::int64_t> numbers;
  TRY(database_->run(
      "SELECT number FROM sessions JOIN history "
      "ON key = (SELECT max(key) FROM history WHERE key < (number + 1) << 32) "
      "WHERE time < ? AND number < (SELECT max(number) FROM sessions)",
      {std::time(nullptr) - kDaysKept * 24 * 60 * 60}, [&](Database::Row row) { numbers.push_back(row.number(0)); }));
  for (const std::int64_t number : only_count ? std::vector<std::int64_t>() : numbers) {
    TRY(database_->run("DELETE FROM history WHERE key > ? AND key < ?", {key_of(number, 0), key_of(number + 1, 0)}));
    TRY(database_->run("DELETE FROM sessions WHERE number = ?", {number}));
    last_used_ = {};
  }
  return std::ssize(numbers);
}

Result<std::int64_t> SessionStore::expire(bool only_count) {
  const std::lock_guard lock(mutex_);
  std::int64_t count = 0;
  const auto steps = [&]() -> Result<> {
    count = TRY(remove_expired(only_count));
    return {};
  };
  if (TRY(open_existing())) TRY(database_->transaction(steps));
  if (count > 0 && !only_count) (void)database_->run("VACUUM");
  return count;
}

void SessionStore::close() {
  const std::lock_guard lock(mutex_);
  database_.reset();
  has_schema_ = false;
}

}  // namespace beneath
