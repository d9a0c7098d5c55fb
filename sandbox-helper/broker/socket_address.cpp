#include "sandbox-helper/broker/socket_address.hpp"

#include <arpa/inet.h>

#include <array>
#include <cstring>

#include "common/base/text.hpp"

namespace beneath::broker {

Address Address::loopback(int family, std::uint16_t port) {
  Address address;
  if (family == AF_INET) {
    address.v4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  } else {
    address.v6 = {AF_INET6, htons(port), 0, in6addr_loopback};
  }
  address.size = family == AF_INET ? sizeof v4 : sizeof v6;
  return address;
}

Address Address::of_socket(int socket) {
  Address address;
  address.size = sizeof storage;
  if (::getsockname(socket, &address.any, &address.size) != 0) address.size = 0;
  return address;
}

Address Address::of_path(std::string_view path) {
  Address address;
  address.local.sun_family = AF_UNIX;
  address.size =
      static_cast<socklen_t>(sizeof local.sun_family + path.copy(address.local.sun_path, sizeof local.sun_path));
  return address;
}

bool Address::is_ip() const {
  return (family() == AF_INET && size >= sizeof v4) ||
         (family() == AF_INET6 && size >= offsetof(sockaddr_in6, sin6_scope_id));
}

const in_addr* Address::ipv4() const {
  if (family() == AF_INET) return &v4.sin_addr;
  return IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr) ? reinterpret_cast<const in_addr*>(&v6.sin6_addr.s6_addr32[3]) : nullptr;
}

net::Address Address::host() const {
  return ipv4() != nullptr ? net::Address::from_v4(ipv4()) : net::Address{std::to_array(v6.sin6_addr.s6_addr)};
}

bool Address::is_wildcard() const {
  return is_ip() && (ipv4() != nullptr ? ipv4()->s_addr == INADDR_ANY : IN6_IS_ADDR_UNSPECIFIED(&v6.sin6_addr));
}

bool Address::is_loopback() const {
  return is_ip() && (ipv4() != nullptr ? ntohl(ipv4()->s_addr) >> 24 == 127 : IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr));
}

bool Address::is_localhost() const {
  return is_loopback() && (ipv4() == nullptr || ntohl(ipv4()->s_addr) == INADDR_LOOPBACK);
}

Address Address::as_ipv4_loopback() const {
  Address address = loopback(family(), port());
  if (family() == AF_INET6) {
    address.v6.sin6_addr.s6_addr32[2] = htonl(0xffff);
    address.v6.sin6_addr.s6_addr32[3] = htonl(INADDR_LOOPBACK);
  }
  return address;
}

Address Address::without_wildcard() const {
  if (!is_wildcard()) return *this;
  return ipv4() != nullptr ? as_ipv4_loopback() : loopback(AF_INET6, port());
}

std::string Address::text() const {
  if (is_abstract() || is_path()) {
    const std::string_view name(reinterpret_cast<const char*>(&storage) + sizeof local.sun_family,
                                size - sizeof local.sun_family);
    return is_abstract() ? cat("@", name.substr(1)) : std::string(name.substr(0, name.find('\0')));
  }
  if (!is_ip()) return cat("address family ", family());
  std::array<char, INET6_ADDRSTRLEN> host{};
  if (ipv4() != nullptr) return cat(::inet_ntop(AF_INET, ipv4(), host.data(), host.size()), ":", port());
  return cat("[", ::inet_ntop(AF_INET6, &v6.sin6_addr, host.data(), host.size()), "]:", port());
}

}  // namespace beneath::broker
