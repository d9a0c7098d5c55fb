#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/channel.hpp"
#include "common/base/wire.hpp"
#include "common/plan/outcome.hpp"

// What the launcher and beneath-proxy say to each other. The proxy is sent a ProxySetup and then each Entrance, with
// its descriptors. It sends ProxyReports until it ends, which it does soon after the channel is shut for writing.
namespace beneath::net {

struct ProxySetup {
  std::vector<std::string> allow_host;
  std::string token;                   // If set, the password that a client must give, as the user "beneath".
  std::vector<std::string> variables;  // NAME=VALUE, for the user's own proxy.
  bool host_has_seccomp = true;        // If not, the user has waived it.
  std::uint32_t entrances = 0;
  WIRE_FIELDS(allow_host, token, variables, host_has_seccomp, entrances)

  std::string variable(const std::string& name) const {
    for (const std::string& entry : variables) {
      if (entry.starts_with(name + '=')) return entry.substr(name.size() + 1);
    }
    return "";
  }
};

// A socket at which work for the proxy arrives. The launcher keeps it open, so what arrives waits for a proxy.
struct Entrance {
  struct Purpose {
    enum class Kind : std::uint8_t {
      http,            // A listener for clients that heed the proxy variables.
      allowed_port,    // A listener in the network namespace, for `port` of the host's loopback.
      published_port,  // A listener of the host, for `port` in the network namespace.
      last = published_port,
    };
    Kind kind = Kind::http;
    std::uint16_t port = 0;
    WIRE_FIELDS(kind, port)
  };

  Purpose purpose;
  Fd socket;
  Channel socket_maker;  // For a published port: a switchboard that answers an address family with a socket inside.
};

struct ProxyReport {
  enum class Kind : std::uint8_t {
    serving,   // It is confined.
    failed,    // It could not be, and `denial.rule` says why.
    denial,    // Sent before the client hears of it.
    retiring,  // It finishes what it has, and leaves newcomers to another.
    last = retiring,
  };
  Kind kind = Kind::serving;
  Denial denial;
  WIRE_FIELDS(kind, denial)
};

}  // namespace beneath::net
