#include "sandbox-helper/broker/endpoints.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <array>

#include "common/base/file.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath::broker {

Result<Endpoints> Endpoints::make() {
  return Endpoints(TRY(checked_fd(::epoll_create1(EPOLL_CLOEXEC), "epoll")),
                   parse_number<std::uint64_t>(random_name(15), 16).value());
}

// A polynomial at a secret point, so that a command cannot choose a name of its own that collides with the host's.
std::uint64_t Endpoints::key_of(std::string_view address) const {
  constexpr std::uint64_t kPrime = (std::uint64_t{1} << 61) - 1;
  std::uint64_t key = 1;
  for (const unsigned char byte : address) {
    key = static_cast<std::uint64_t>((static_cast<__uint128_t>(key) * secret_ + byte) % kPrime);
  }
  return key;
}

void Endpoints::add(int fd, std::string_view address, bool until_hangup) const {
  // A hang-up is always reported, and disarms a one-shot entry.
  epoll_event entry{until_hangup ? EPOLLONESHOT : EPOLLET, {.u64 = key_of(address)}};
  if (::epoll_ctl(set_.get(), EPOLL_CTL_ADD, fd, &entry) != 0) ::epoll_ctl(set_.get(), EPOLL_CTL_MOD, fd, &entry);
}

bool Endpoints::has(std::string_view address) const {
  std::array<epoll_event, 64> fired;
  while (::epoll_wait(set_.get(), fired.data(), fired.size(), 0) == fired.size()) continue;
  const std::string listing = read_file(AT_FDCWD, cat("/proc/self/fdinfo/", set_.get()), 64 << 20).value_or("");
  return std::ranges::any_of(split(listing, '\n'), [key = key_of(address)](std::string_view line) {
    // tfd: N events: HEX data: HEX ...
    const auto fields = split(line, ' ');
    return fields.size() > 5 && fields[0] == "tfd:" && parse_number<std::uint64_t>(fields[5], 16) == key &&
           (parse_number<std::uint32_t>(fields[3], 16).value_or(0) & EPOLLHUP) != 0;
  });
}

}  // namespace beneath::broker
