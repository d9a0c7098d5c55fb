#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "common/base/error.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace beneath {

// One SQLite connection, for one thread at a time.
class Database {
 public:
  using Cell = std::variant<std::int64_t, std::string_view>;
  struct Row {
    sqlite3_stmt* statement;
    std::int64_t number(int column) const;
    std::string text(int column) const;
  };

  // The file must exist.
  static Result<std::unique_ptr<Database>> open(const std::string& path);
  Database(Database&&) = delete;
  ~Database();

  // `sql` is a string literal: its address is the key under which it stays prepared.
  Result<> run(const char* sql, std::initializer_list<Cell> cells = {}, const std::function<void(Row)>& on_row = {});
  // The first column of the last row, or 0.
  Result<std::int64_t> number(const char* sql, std::initializer_list<Cell> cells = {});
  Result<> transaction(const std::function<Result<>()>& body);

 private:
  explicit Database(std::string path) : path_(std::move(path)) {}
  Failure failure() const;

  std::string path_;
  sqlite3* connection_ = nullptr;
  std::map<const char*, sqlite3_stmt*> prepared_;
};

}  // namespace beneath
