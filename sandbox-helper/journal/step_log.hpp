#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "sandbox-helper/journal/room.hpp"

namespace beneath::journal {

// One step's directory in the store, while it is written.
class StepLog {
 public:
  static Result<std::unique_ptr<StepLog>> begin(int store, const Head& head, std::int64_t limit, const Header& header);
  StepLog(int store, std::int64_t limit, StepId id) : store_(store), id_(id), room_(store, limit, id) {}

  StepId id() const { return id_; }
  int directory() const { return directory_.get(); }
  // These two are safe for concurrent use.
  Room& room() { return room_; }
  std::string name_content(bool expendable);

  // After one failure nothing more is written, so that the log has no gap.
  Result<> write(std::span<const Record> records);
  void end(bool whole);
  void discard(const Head& head);

 private:
  Result<> write_bytes(std::string_view bytes);

  const int store_;
  const StepId id_;
  Room room_;
  Fd directory_;
  Fd log_;
  std::int64_t length_ = 0;
  Result<> health_;
  std::atomic<std::uint64_t> contents_ = 0;
};

}  // namespace beneath::journal
