#include "launcher/session/database.hpp"

#include <sqlite3.h>

#include "common/base/text.hpp"

namespace beneath {

std::int64_t Database::Row::number(int column) const { return sqlite3_column_int64(statement, column); }

std::string Database::Row::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
  if (bytes == nullptr) return {};
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement, column))};
}

Result<std::unique_ptr<Database>> Database::open(const std::string& path) {
  std::unique_ptr<Database> database(new Database(path));
  if (sqlite3_open_v2(path.c_str(), &database->connection_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr) !=
      SQLITE_OK) {
    return database->failure();
  }
  sqlite3_busy_timeout(database->connection_, 10'000);
  // The log and its index stay on disk, or else a mere reader would have to create them.
  int persist = 1;
  sqlite3_file_control(database->connection_, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
  return database;
}

Database::~Database() {
  for (const auto& [sql, statement] : prepared_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

Failure Database::failure() const {
  const int status = sqlite3_errcode(connection_);
  const bool damaged = status == SQLITE_CORRUPT || status == SQLITE_NOTADB;
  Code code = status == SQLITE_BUSY ? Code::busy : Code::io_error;
  if (status == SQLITE_FULL || (status == SQLITE_IOERR && sqlite3_system_errno(connection_) == ENOSPC)) {
    code = Code::no_space;
  }
  return fail(code, cat("the session store ", path_, ": ", sqlite3_errmsg(connection_),
                        damaged ? "; move it aside to start a new one" : ""));
}

Result<> Database::run(const char* sql, std::initializer_list<Cell> cells, const std::function<void(Row)>& on_row) {
  sqlite3_stmt*& statement = prepared_[sql];
  if (statement == nullptr && sqlite3_prepare_v2(connection_, sql, -1, &statement, nullptr) != SQLITE_OK) {
    return failure();
  }
  int position = 0;
  for (const Cell& cell : cells) {
    if (const auto* text = std::get_if<std::string_view>(&cell)) {
      sqlite3_bind_text64(statement, ++position, text->empty() ? "" : text->data(), text->size(), SQLITE_STATIC,
                          SQLITE_UTF8);
    } else {
      sqlite3_bind_int64(statement, ++position, std::get<std::int64_t>(cell));
    }
  }
  int status = SQLITE_OK;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
    if (on_row) on_row(Row{statement});
  }
  Result<> result = status == SQLITE_DONE ? Result<>() : failure();
  sqlite3_reset(statement);
  return result;
}

Result<std::int64_t> Database::number(const char* sql, std::initializer_list<Cell> cells) {
  std::int64_t value = 0;
  TRY(run(sql, cells, [&](Row row) { value = row.number(0); }));
  return value;
}

Result<> Database::transaction(const std::function<Result<>()>& body) {
  TRY(run("BEGIN IMMEDIATE"));
  Result<> result = body();
  if (result) result = run("COMMIT");
  if (!result) sqlite3_exec(connection_, "ROLLBACK", nullptr, nullptr, nullptr);
  return result;
}

}  // namespace beneath
