#pragma once

#include <sys/types.h>

#include <array>
#include <string>
#include <vector>

#include "common/base/channel.hpp"

namespace beneath {

// One of Beneath's own programs, just started. It has the far end of `control` as kControlFd, and all signals blocked.
struct Child {
  pid_t pid = 0;
  Fd pidfd;
  Channel control;
};

Result<Child> start_child(const std::string& program, const std::array<int, 3>& streams,
                          const std::vector<std::string>& environment);

}  // namespace beneath
