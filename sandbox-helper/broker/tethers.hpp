#pragma once

#include <sched.h>

#include <mutex>
#include <optional>
#include <shared_mutex>

#include "common/kernel/processors.hpp"

namespace beneath::broker {

// Other wake-ups hand our processor straight to the caller, but the one for a descriptor would go to an idle processor
// and back, which costs more than creating a file. So for that moment both threads are tied to one processor.
class Tethers {
 public:
  template <class Act>
  auto around(pid_t caller, const Act& act) {
    const std::shared_lock lock(mutex_);
    if (ended_) return act();
    const int processor = ::sched_getcpu();
    const Tether ours(0, processor);
    const Tether theirs(caller, processor);
    return act();
  }

  // For a job in which one thread reads or sets another's processors, and so could notice.
  void end() {
    const std::lock_guard lock(mutex_);
    ended_ = true;
  }

 private:
  std::shared_mutex mutex_;
  bool ended_ = false;
};

}  // namespace beneath::broker
