#pragma once

#include <cstdint>
#include <string_view>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"

namespace beneath::broker {

// The sockets and terminals that commands of this helper have open, each under its address. It is an epoll set, which
// holds no reference: an entry vanishes when its last descriptor closes, so an address that the host takes over later
// is never mistaken for ours. All of a helper's brokers share it.
class Endpoints {
 public:
  static Result<Endpoints> make();

  // With `until_hangup`, the entry also ends when a TCP socket stops listening.
  void add(int fd, std::string_view address, bool until_hangup = false) const;
  bool has(std::string_view address) const;

 private:
  Endpoints(Fd set, std::uint64_t secret) : set_(std::move(set)), secret_(secret) {}
  std::uint64_t key_of(std::string_view address) const;

  Fd set_;
  std::uint64_t secret_;
};

}  // namespace beneath::broker
