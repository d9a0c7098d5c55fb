#pragma once

#include <sched.h>

namespace beneath {

// A scheduler may queue a new task behind the one that started it, though both have work to do and a processor is
// idle. These are the sets with which to move it. Only speed depends on that, so a failure can be ignored.
struct Processors {
  Processors() {
    ::sched_getaffinity(0, sizeof allowed, &allowed);
    others = allowed;
    CPU_CLR(::sched_getcpu(), &others);
  }

  cpu_set_t allowed{};
  cpu_set_t others{};  // Those but the one that this thread is on.
};

}  // namespace beneath
