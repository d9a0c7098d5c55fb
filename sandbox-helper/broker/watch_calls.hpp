#pragma once

#include <map>

#include "sandbox-helper/broker/gate.hpp"

namespace beneath::broker {

// inotify, where no mount view hides the host. Landlock does not see a watch, which tells the names in a directory.
class WatchCalls {
 public:
  explicit WatchCalls(Gate& gate) : gate_(gate) {}

  CallResult init(int flags);
  CallResult add_watch(TrappedCall& call);

 private:
  // Without pidfd_getfd, the only way to a caller's instance is to have made it and kept a copy.
  struct Instance {
    Fd copy;
    std::size_t uses = 0;
    std::pair<pid_t, int> last_seen_as{};  // A process, and its descriptor.
  };
  Result<int> copy_of(TrappedCall& call, int fd);
  void drop_closed();

  Gate& gate_;
  std::map<off_t, Instance> instances_;  // By mark.
  off_t last_mark_ = 0;
};

}  // namespace beneath::broker
