#pragma once

#include <map>
#include <mutex>

#include "sandbox-helper/broker/locate.hpp"

namespace beneath::broker {

// Opens FIFOs, which waits for the other end.
class Fifos {
 public:
  // `fifo` may be O_PATH.
  CallResult open(TrappedCall& call, int fifo, int flags);

 private:
  struct Writers {
    std::size_t served = 0;
    std::size_t users = 0;
  };
  void stay_for_next_writer(const Fd& opened, const Writers& writers, std::size_t served_before);

  std::mutex mutex_;
  std::map<FileId, Writers> writers_;
};

}  // namespace beneath::broker
