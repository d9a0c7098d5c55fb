#pragma once

#include <map>
#include <mutex>

#include "sandbox-helper/broker/locate.hpp"
#include "sandbox-helper/broker/socket_address.hpp"

namespace beneath::broker {

std::uint64_t inode_of(int socket);
Result<Address> read_address(const TrappedCall& call, std::uint64_t at, socklen_t size);

// The way to a caller's socket. Without pidfd_getfd there is none but to have made it and kept a copy; the copy goes
// once the socket is connected or listening, or the caller's close would not close it.
class SocketStore {
 public:
  explicit SocketStore(bool can_borrow) : can_borrow_(can_borrow) {}

  bool keeps_copies() const { return !can_borrow_; }
  // For a socket that the caller has been given already, lest a collection on another thread take it for closed.
  void keep(Fd socket);
  // EISCONN for a socket whose copy has gone.
  Result<Fd> get(TrappedCall& call, int fd);
  // What a connect gives for such a socket. Some programs ask in that way how their first one went.
  static int second_connect_error(TrappedCall& call, int fd);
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
