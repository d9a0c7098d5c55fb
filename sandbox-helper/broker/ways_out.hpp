#pragma once

#include <cstdint>
#include <vector>

#include "common/base/channel.hpp"
#include "common/net/grants.hpp"

namespace beneath::broker {

// The network grants, as the broker needs them.
struct WaysOut {
  std::vector<std::uint16_t> open_ports;   // Of the loopback address: the proxy's, and those allowed.
  net::HostGrants hosts;                   // They say what is worth passing on. The proxy decides.
  Channel proxy;                           // A switchboard for DirectCalls, which never blocks. Empty without hosts.
  std::vector<net::Address> name_servers;  // Where the proxy takes queries in the network namespace.
};

}  // namespace beneath::broker
