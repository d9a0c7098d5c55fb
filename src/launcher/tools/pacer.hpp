#pragma once

#include <algorithm>
#include <chrono>

#include "beneath/tool.hpp"

namespace beneath {

// Keeps the schedule of CallOptions::on_waiting for whoever waits on a call's behalf.
class Pacer {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Pacer(const CallOptions& options) : options_(options) {}

  // Makes the callback if it is due, and returns how long to wait at most before asking again.
  std::chrono::milliseconds step() {
    if (Clock::now() >= due_) {
      if (options_.on_waiting) options_.on_waiting();
      due_ = Clock::now() + std::chrono::seconds(1);
    }
    return std::max(std::chrono::ceil<std::chrono::milliseconds>(due_ - Clock::now()), std::chrono::milliseconds(0));
  }

 private:
  const CallOptions& options_;
  Clock::time_point due_ = Clock::now() + std::chrono::milliseconds(20);
};

}  // namespace beneath
