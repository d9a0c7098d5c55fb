#pragma once

#include <pthread.h>

#include <functional>
#include <list>
#include <mutex>

#include "sandbox-helper/broker/alarm.hpp"
#include "sandbox-helper/broker/listener.hpp"
#include "sandbox-helper/broker/tracer.hpp"

namespace beneath::broker {

// The calls in which the broker waits in a caller's place, such as the opening of a FIFO. Only a fatal signal wakes a
// caller that we have heard, so the main thread looks for the others on its behalf.
class Waits {
 public:
  Waits(const Listener& listener, const Alarm& alarm, Tracer& tracer)
      : listener_(listener), alarm_(alarm), tracer_(tracer) {}

  // `work` must give up with EINTR when this thread is interrupted.
  CallResult run(const seccomp_notif& call, const std::function<CallResult()>& work);
  // For the main thread: interrupts the work of callers that have died or have a signal to take. False if nobody
  // waits; the alarm rings for the next.
  bool watch();

 private:
  struct Wait {
    std::uint64_t id;
    pid_t caller;
    pthread_t thread;
    int looks_with_signal = 0;
    bool interrupted = false;
  };
  bool is_over(Wait& wait) const;

  const Listener& listener_;
  const Alarm& alarm_;
  Tracer& tracer_;
  std::mutex mutex_;
  std::list<Wait> waits_;  // The next to be looked at comes first.
};

// The signals that wait for a thread, and that it neither blocks nor ignores. Bit 0 is signal 1.
struct PendingSignals {
  explicit PendingSignals(pid_t thread);
  std::uint64_t own = 0;
  std::uint64_t shared = 0;  // Any thread of the process may take these.
  bool fatal = false;        // One of them has no handler, and ends the process.
  bool first_thread = true;
  bool only_thread = true;
};

}  // namespace beneath::broker
