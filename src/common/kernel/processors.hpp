#pragma once

#include <sched.h>

// Hints to the scheduler. Only speed depends on them, so failures are ignored.
namespace beneath {

// A new task may be queued behind the one that started it, though both have work to do and a processor is idle. These
// are the sets with which to move it.
struct Processors {
  Processors() {
    ::sched_getaffinity(0, sizeof allowed, &allowed);
    others = allowed;
    CPU_CLR(::sched_getcpu(), &others);
  }

  cpu_set_t allowed{};
  cpu_set_t others{};  // Those but the one that this thread is on.
};

// While it lives, a thread runs only on one processor, if that is among those it had. Thread 0 is the caller.
class Tether {
 public:
  Tether(pid_t thread, int processor) : thread_(thread) {
    if (::sched_getaffinity(thread, sizeof before_, &before_) != 0 || !CPU_ISSET(processor, &before_)) return;
    cpu_set_t one{};
    CPU_SET(processor, &one);
    tied_ = ::sched_setaffinity(thread, sizeof one, &one) == 0;
  }
  Tether(Tether&&) = delete;
  ~Tether() {
    if (tied_) ::sched_setaffinity(thread_, sizeof before_, &before_);
  }

 private:
  pid_t thread_;
  cpu_set_t before_{};
  bool tied_ = false;
};

}  // namespace beneath
