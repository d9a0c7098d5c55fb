#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"

namespace beneath::broker {

// The sockets and terminals that commands of this helper have open, each under its address. They are kept in epoll
// sets, which hold no reference: an entry vanishes when its last descriptor closes, so an address that the host takes
// over later is never mistaken for ours. A set can only be read whole, so the entries are spread over many.
class Endpoints {
 public:
  // With `for_forks` all the sets are made now, so that brokers which are forked later share them.
  static Result<Endpoints> make(bool for_forks);

  // With `until_hangup`, the entry also ends when a TCP socket stops listening.
  void add(int fd, std::string_view address, bool until_hangup = false) const;
  bool has(std::string_view address) const;
  // A hang-up is seen only while it lasts, so this must come before a socket is put to a new use.
  void note_hangups() const;

 private:
  static constexpr std::size_t kSets = 64;
  struct Sets {
    std::mutex mutex;
    Fd all;  // Says which of the others have news.
    std::array<Fd, kSets> by_key;
  };

  explicit Endpoints(std::uint64_t secret) : secret_(secret) {}
  std::uint64_t key_of(std::string_view address) const;
  // -1 if there is none.
  int set_for(std::uint64_t key, bool make) const;

  std::unique_ptr<Sets> sets_ = std::make_unique<Sets>();
  std::uint64_t secret_;
};

}  // namespace beneath::broker
