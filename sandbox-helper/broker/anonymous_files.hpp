#pragma once

#include <map>
#include <mutex>
#include <string_view>

#include "sandbox-helper/broker/trapped_call.hpp"

namespace beneath::broker {

// The way to a caller's open files of one kind that /proc cannot open again, such as inotify instances. Without
// pidfd_getfd there is none but to have made them and kept a copy.
class AnonymousFiles {
 public:
  // `name` is what the kernel calls them all.
  AnonymousFiles(std::string_view name, bool can_borrow) : name_(name), can_borrow_(can_borrow) {}

  // Serves the call that makes one.
  CallResult make(const std::function<long()>& create, bool close_on_exec);
  // Fails with `wrong_kind` for any other file.
  Result<Fd> find(TrappedCall& call, int fd, int wrong_kind);

 private:
  struct Kept {
    Fd copy;
    std::size_t uses = 0;
    std::pair<pid_t, int> last_seen_as{};  // A process, and its descriptor.
  };
  void drop_closed();

  const std::string_view name_;
  const bool can_borrow_;
  std::mutex mutex_;
  std::map<off_t, Kept> kept_;  // By mark.
  off_t last_mark_ = 0;
};

}  // namespace beneath::broker
