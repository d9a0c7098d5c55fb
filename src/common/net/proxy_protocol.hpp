#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/channel.hpp"
#include "common/base/wire.hpp"
#include "common/net/address.hpp"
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
      names,           // A UDP socket in the network namespace, at the address of a name server.
      direct_calls,    // A switchboard for DirectCalls.
      last = direct_calls,
    };
    Kind kind = Kind::http;
    std::uint16_t port = 0;
    WIRE_FIELDS(kind, port)
  };

  Purpose purpose;
  Fd socket;
  Channel socket_maker;  // For a published port: a switchboard that answers an address family with a socket inside.
};

// Inside, a granted name resolves to an alias in 198.18.0.0/15, a range that is routed nowhere.
constexpr Address kAliasNetwork{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 198, 18, 0, 0}};
constexpr unsigned kAliasBits = 15;
inline bool is_alias(const Address& address) { return address.within(kAliasNetwork, kAliasBits); }
// A network namespace's own, and so no name's.
constexpr Address kOwnAddress{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 198, 18, 0, 1}};

// A question fits in this, and what follows it is not read.
constexpr std::size_t kLongestQuery = 512;

// What the broker passes on for a client that knows of no proxy.
//
// A TCP client is left connecting to a listener that hears nothing. The proxy gets a socket at that same address, and
// the listener. Once it has reached the target it connects to the client, and TCP makes one connection of the two
// attempts. If it only closes both, the client is refused. So a connect blocks, succeeds and fails as it would outside.
struct DirectCall {
  enum class Kind : std::uint8_t {
    connection,    // To `target`.
    name_stream,   // The same, to a name server.
    name_packets,  // With one socket, on which queries arrive and answers go back.
    name_query,    // With one socket, for the answer to `query`.
    last = name_query,
  };
  // The client's packets start with this. The listener takes only those with more. The proxy takes none with less, so a
  // listener of the host that has come to have the client's port cannot be taken for the client.
  static constexpr int kHopLimit = 254;

  Kind kind = Kind::connection;
  std::string target;  // HOST:PORT, which the proxy checks like any other.
  std::string caller;  // ADDRESS:PORT of the TCP client.
  std::string query;
  WIRE_FIELDS(kind, target, caller, query)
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
