#include "common/net/sockets.hpp"

#include <fcntl.h>
#include <netinet/tcp.h>

#include <cstring>

#include "common/base/text.hpp"

namespace beneath::net {

SocketAddress socket_address(const Address& address, std::uint16_t port) {
  SocketAddress out{.v6 = {}};
  if (address.is_v4()) {
    out.v4 = {AF_INET, htons(port)};
    std::memcpy(&out.v4.sin_addr, &address.bytes[12], 4);
  } else {
    out.v6 = {AF_INET6, htons(port)};
    std::memcpy(&out.v6.sin6_addr, address.bytes.data(), 16);
  }
  return out;
}

Result<Fd> tcp_socket(int family) {
  Fd socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket) return fail_errno("socket");
  return socket;
}

Result<Fd> listen_on_loopback(std::uint16_t port) {
  Fd socket = TRY(tcp_socket(AF_INET));
  const SocketAddress at = socket_address(kLoopback4, port);
  const int on = 1;
  tune_for_loopback(socket);
  if (::fcntl(socket.get(), F_SETFL, O_NONBLOCK) != 0 ||
      ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      ::bind(socket.get(), &at.any, sizeof at) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    return fail_errno(cat("cannot listen on 127.0.0.1:", port));
  }
  return socket;
}

Result<> require_hop_limit(const Fd& socket, int family, int least) {
  const int level = family == AF_INET ? int{IPPROTO_IP} : int{IPPROTO_IPV6};
  if (::setsockopt(socket.get(), level, family == AF_INET ? IP_MINTTL : IPV6_MINHOPCOUNT, &least, sizeof least) != 0) {
    return fail_errno("the least hop limit");
  }
  return {};
}

void tune_for_loopback(const Fd& socket) { ::setsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, "reno", 4); }

}  // namespace beneath::net
