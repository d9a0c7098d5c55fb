#pragma once

#include <mutex>

#include "common/base/error.hpp"

namespace beneath {

// Keeps a runtime's work and its replacement apart, so that no late result of one workspace reaches the next.
class Activity {
 public:
  enum class Kind { call, compaction, rebuild };

  // Held for as long as the work goes on.
  class Ticket {
   public:
    Ticket(Activity& owner, Kind kind) : owner_(&owner), kind_(kind) {}
    Ticket(Ticket&& other) noexcept : owner_(std::exchange(other.owner_, nullptr)), kind_(other.kind_) {}
    ~Ticket();

   private:
    Activity* owner_;
    Kind kind_;
  };

  // `busy` during a rebuild, and for a rebuild during anything.
  Result<Ticket> begin(Kind kind);
  // `invalid_root` once retired.
  Result<> check_current() const;
  // Under a rebuild's ticket.
  void retire();

 private:
  int& count_of(Kind kind);

  mutable std::mutex mutex_;
  int calls_ = 0;
  int compactions_ = 0;
  int rebuilds_ = 0;
  bool retired_ = false;
};

}  // namespace beneath
