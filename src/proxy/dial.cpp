#include "proxy/dial.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>
#include <thread>

#include "common/base/text.hpp"

namespace beneath::net {
namespace {

using namespace std::chrono_literals;

constexpr auto kConnectLimit = 30s;
constexpr auto kHeadStart = 250ms;  // RFC 8305's advice.
constexpr std::size_t kMostAttempts = 4;
constexpr int kMostLookups = 256;

Result<Fd> start_connecting(const Address& address, std::uint16_t port, const SocketMaker& make_socket) {
  const SocketAddress to = socket_address(address, port);
  Fd socket = TRY(make_socket(to.any.sa_family));
  if (scope_of(address) == Scope::loopback) tune_for_loopback(socket);
  if (::fcntl(socket.get(), F_SETFL, O_NONBLOCK) != 0 ||
      (::connect(socket.get(), &to.any, sizeof to) != 0 && errno != EINPROGRESS)) {
    return fail_errno("connect");
  }
  return socket;
}

// Shared with a thread that may outlive the one that asked.
struct Lookup {
  static inline std::atomic<int> count = 0;
  Lookup() { ++count; }
  ~Lookup() { --count; }

  Event done;
  std::mutex mutex;
  Result<Addresses> answer;
};

}  // namespace

Result<Addresses> system_lookup(const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (const int error = ::getaddrinfo(name.c_str(), nullptr, &hints, &list); error != 0) {
    return fail(error == EAI_AGAIN ? Code::io_error : Code::not_found,
                cat("cannot look up ", name, ": ", ::gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(list, ::freeaddrinfo);
  Addresses addresses;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    SocketAddress found{.v6 = {}};
    std::memcpy(&found, entry->ai_addr, std::min<std::size_t>(entry->ai_addrlen, sizeof found));
    addresses.push_back(Address::from_v4(&found.v4.sin_addr));
    if (entry->ai_family == AF_INET6) std::memcpy(addresses.back().bytes.data(), &found.v6.sin6_addr, 16);
  }
  return addresses;
}

Result<Addresses> resolve(const Endpoint& endpoint, const Resolver& resolver, const Event& stop,
                          Clock::time_point deadline) {
  if (endpoint.address) return Addresses{*endpoint.address};
  if (endpoint.is_localhost()) return Addresses{kLoopback4, kLoopback6};

  const auto lookup = std::make_shared<Lookup>();
  auto done = Event::make();
  if (!done || Lookup::count > kMostLookups) return fail(Code::busy, "too many lookups are under way");
  lookup->done = std::move(*done);
  std::thread([lookup, resolver, name = endpoint.host] {
    auto answer = resolver(name);
    const std::lock_guard lock(lookup->mutex);
    lookup->answer = std::move(answer);
    lookup->done.set();
  }).detach();
  pollfd ready{lookup->done.fd(), POLLIN, 0};
  if (!stop.await({&ready, 1}, deadline)) return fail_errno(cat("cannot look up ", endpoint.host), ETIMEDOUT);
  const std::lock_guard lock(lookup->mutex);
  return lookup->answer;
}

Result<Stream> dial(const Addresses& addresses, std::uint16_t port, const Event& stop, const SocketMaker& make_socket) {
  const auto deadline = Clock::now() + kConnectLimit;
  std::vector<Fd> attempts;
  int error = ETIMEDOUT;
  for (auto next = addresses.begin(); next != addresses.end() || !attempts.empty();) {
    if (next != addresses.end()) {
      auto attempt = start_connecting(*next++, port, make_socket);
      if (!attempt) {
        if (error == ETIMEDOUT) error = attempt.error().error_number;
        continue;
      }
      if (attempts.size() == kMostAttempts) attempts.erase(attempts.begin() + 1);
      attempts.push_back(std::move(*attempt));
    }
    std::vector<pollfd> fds(attempts.size());
    std::ranges::transform(attempts, fds.begin(), [](const Fd& fd) { return pollfd{fd.get(), POLLOUT, 0}; });
    if (!stop.await(fds, next == addresses.end() ? deadline : Clock::now() + kHeadStart)) {
      if (stop.is_set() || Clock::now() >= deadline) return fail_errno("connect", ETIMEDOUT);
      continue;
    }
    for (std::size_t i = 0; i < fds.size(); ++i) {
      if (fds[i].revents == 0) continue;
      socklen_t size = sizeof error;
      if (::getsockopt(fds[i].fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error == 0) {
        return Stream(std::move(attempts[i]), stop);
      }
      attempts[i].reset();
    }
    std::erase_if(attempts, [](const Fd& fd) { return !fd; });
  }
  return fail_errno("connect", error);
}

}  // namespace beneath::net
