#include "sandbox-helper/broker/endpoints.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <array>

#include "common/base/file.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath::broker {

Result<Endpoints> Endpoints::make(bool for_forks) {
  Endpoints endpoints(parse_number<std::uint64_t>(random_name(15), 16).value());
  for (std::size_t key = 0; for_forks && key < kSets; ++key) TRY(checked(endpoints.set_for(key, true), "epoll"));
  return endpoints;
}

int Endpoints::set_for(std::uint64_t key, bool make) const {
  const std::lock_guard lock(sets_->mutex);
  Fd& set = sets_->by_key[key % kSets];
  if (set || !make) return set.get();
  if (!sets_->all) sets_->all.reset(::epoll_create1(EPOLL_CLOEXEC));
  set.reset(::epoll_create1(EPOLL_CLOEXEC));
  epoll_event entry{EPOLLIN, {.fd = set.get()}};
  if (set && ::epoll_ctl(sets_->all.get(), EPOLL_CTL_ADD, set.get(), &entry) != 0) set.reset();
  return set.get();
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
  const std::uint64_t key = key_of(address);
  const int set = set_for(key, true);
  // A hang-up is always reported, and disarms a one-shot entry.
  epoll_event entry{until_hangup ? EPOLLONESHOT : EPOLLET, {.u64 = key}};
  if (::epoll_ctl(set, EPOLL_CTL_ADD, fd, &entry) != 0) ::epoll_ctl(set, EPOLL_CTL_MOD, fd, &entry);
}

void Endpoints::note_hangups() const {
  const std::lock_guard lock(sets_->mutex);
  std::array<epoll_event, kSets> with_news;
  std::array<epoll_event, 64> fired;
  const int count = sets_->all ? ::epoll_wait(sets_->all.get(), with_news.data(), with_news.size(), 0) : 0;
  for (int index = 0; index < count; ++index) {
    while (::epoll_wait(with_news[index].data.fd, fired.data(), fired.size(), 0) == fired.size()) continue;
  }
}

bool Endpoints::has(std::string_view address) const {
  const std::uint64_t key = key_of(address);
  const int set = set_for(key, false);
  if (set < 0) return false;
  note_hangups();
  const std::string listing = read_file(AT_FDCWD, cat("/proc/self/fdinfo/", set), 64 << 20).value_or("");
  return std::ranges::any_of(split(listing, '\n'), [key](std::string_view line) {
    // tfd: N events: HEX data: HEX ...
    const auto fields = split(line, ' ');
    return fields.size() > 5 && fields[0] == "tfd:" && parse_number<std::uint64_t>(fields[5], 16) == key &&
           (parse_number<std::uint32_t>(fields[3], 16).value_or(0) & EPOLLHUP) != 0;
  });
}

}  // namespace beneath::broker
