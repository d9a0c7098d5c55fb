#pragma once

#include <mutex>

#include "common/journal/store.hpp"

namespace beneath::journal {

// Keeps a store within its limit, and off the last of the disk. Safe for concurrent use.
class Room {
 public:
  Room(int store, std::int64_t limit, StepId own) : store_(store), limit_(limit), own_(own), head_(store) {}
  Room(Room&&) = delete;
  ~Room() { head_.add(Head::Field::bytes_used, -credit_); }

  // For an undo, which must be free to save what it replaces, and must not drop what it is about to restore.
  static constexpr std::int64_t kNoLimit = std::int64_t{1} << 60;

  // Takes room for a file, or says why there is none. If `may_drop`, it makes room, which can take long: expendable
  // files go first, the oldest before the others, and then whole steps, though never for an expendable file.
  Result<> take(std::int64_t bytes, bool expendable, bool may_drop);
  // Whether dropping could be of use to a file that has just been refused.
  bool could_drop_for(std::int64_t bytes, bool expendable);
  // For what cannot be refused; or, with a negative amount, for what has gone.
  void charge(std::int64_t bytes);
  // How many files it has dropped from our own step.
  std::uint32_t own_dropped();
  // The newest whole step that it has dropped, or 0.
  StepId newest_dropped();

 private:
  bool fits_limit(std::int64_t bytes) const;
  bool fits_disk(std::int64_t bytes, bool expendable) const;
  void drop_for(std::int64_t bytes, bool expendable);
  void spend(std::int64_t bytes);

  const int store_;
  const std::int64_t limit_;
  const StepId own_;
  const Head head_;
  std::mutex mutex_;
  std::int64_t credit_ = 0;  // Counted in the head already.
  bool no_older_expendables_ = false;
  bool nothing_to_drop_ = false;
  std::uint32_t own_dropped_ = 0;
  StepId newest_dropped_ = 0;
};

}  // namespace beneath::journal
