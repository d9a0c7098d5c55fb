#pragma once

#include <sys/eventfd.h>

#include <chrono>

#include "common/base/fd.hpp"

namespace beneath::broker {

using Clock = std::chrono::steady_clock;

// Wakes the supervisor's main thread from another.
class Alarm {
 public:
  explicit Alarm(Fd event) : event_(std::move(event)) {}
  int fd() const { return event_.get(); }
  void ring() const { ::eventfd_write(fd(), 1); }
  void reset() const {
    eventfd_t count = 0;
    ::eventfd_read(fd(), &count);
  }

 private:
  Fd event_;
};

}  // namespace beneath::broker
