#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"
#include "common/net/address.hpp"

namespace beneath::net {

// Its index is the same in every network namespace.
constexpr int kLoopbackDevice = 1;

union SocketAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

SocketAddress socket_address(const Address& address, std::uint16_t port);

Result<Fd> tcp_socket(int family);
// A non-blocking listener at 127.0.0.1. Port 0 means any that is free.
Result<Fd> listen_on_loopback(std::uint16_t port);
// Makes a TCP socket drop, without a word, each packet that arrives with fewer hops left.
Result<> require_hop_limit(const Fd& socket, int family, int least);
// Where the system's choice is BBR, its pacing timers slow a connection that has no congestion to avoid. They stay
// once it is connected, so this is for a listener or a new socket.
void tune_for_loopback(const Fd& socket);

}  // namespace beneath::net
