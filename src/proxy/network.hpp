#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"
#include "common/net/address.hpp"
#include "common/plan/outcome.hpp"

namespace beneath {

// The sockets through which a sandbox's network grants are served. All listeners are listening already.
struct NetworkEnds {
  Fd proxy;                 // Empty without --allow-host.
  std::string proxy_token;  // If set, the password that a client must give, as the user "beneath".
  std::vector<std::string> allow_host;

  struct Forward {
    Fd listener;  // Inside the network namespace; its connections go to the host's loopback.
    std::uint16_t port;
  };
  std::vector<Forward> allow_port;

  // Ports to listen on at the host's 127.0.0.1, and a maker of TCP sockets (AF_INET or AF_INET6) that belong to the
  // network namespace, with which to reach the same port there.
  std::vector<std::uint16_t> publish;
  std::function<Result<Fd>(int family)> socket_inside;
};

// What the proxy takes from the machine. An empty member means the real thing.
struct Surroundings {
  std::function<std::string(const std::string& name)> variable;  // Of the environment; empty if not set.
  std::function<Result<std::vector<net::Address>>(const std::string& name)> lookup;
};

// Serves the grants on threads of its own, in the launcher, until it is dropped.
class Network {
 public:
  static Result<std::unique_ptr<Network>> start(NetworkEnds ends, Surroundings surroundings = {});
  ~Network();

  // Refusals are numbered as they happen; only the latest are kept. Safe from any thread.
  std::uint64_t denial_count() const;
  std::vector<Denial> denials_since(std::uint64_t count) const;

 private:
  class State;
  explicit Network(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace beneath
