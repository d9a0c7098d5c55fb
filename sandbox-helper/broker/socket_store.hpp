#pragma once

#include <map>
#include <mutex>

#include "sandbox-helper/broker/locate.hpp"

namespace beneath::broker {

// The way to a caller's socket. Without pidfd_getfd there is none but to have made it and kept a copy; the copy goes
// once the socket is connected or listening, or the caller's close would not close it.
class SocketStore {
 public:
  explicit SocketStore(bool can_borrow) : can_borrow_(can_borrow) {}

  bool keeps_copies() const { return !can_borrow_; }
  Result<> keep(int socket);
  // EISCONN for a socket whose copy has gone.
  Result<Fd> get(TrappedCall& call, int fd);
  void drop(int socket);
  // Drops the copies of what no process of the run has open any more. True if there were any.
  bool collect();

 private:
  bool can_borrow_;
  std::recursive_mutex mutex_;
  std::map<std::uint64_t, Fd> copies_;  // By inode.
  std::size_t collect_at_ = 64;
};

}  // namespace beneath::broker
