#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "common/net/address.hpp"

namespace beneath::broker {

// A socket address as plain data.
struct Address {
  union {
    sockaddr_storage storage{};
    sockaddr any;
    sockaddr_un local;
    sockaddr_in v4;
    sockaddr_in6 v6;
  };
  socklen_t size = 0;

  static Address loopback(int family, std::uint16_t port);
  static Address of_socket(int socket);
  static Address of_path(std::string_view path);

  int family() const { return size >= sizeof any.sa_family ? any.sa_family : AF_UNSPEC; }
  // Whether it is a whole IPv4 or IPv6 address.
  bool is_ip() const;
  net::Address host() const;
  std::uint16_t port() const { return ntohs(v4.sin_port); }
  bool is_wildcard() const;
  bool is_loopback() const;
  // Whether it is 127.0.0.1 or ::1, and not just in their range.
  bool is_localhost() const;
  // 127.0.0.1 with this port, as a socket of this family spells it.
  Address as_ipv4_loopback() const;
  // A wildcard becomes the loopback address that the kernel would connect to; anything else stays.
  Address without_wildcard() const;

  bool is_abstract() const {
    return family() == AF_UNIX && size > sizeof local.sun_family && local.sun_path[0] == '\0';
  }
  bool is_path() const {
    return family() == AF_UNIX && size > sizeof local.sun_family && size <= sizeof local && !is_abstract();
  }
  // "ADDRESS:PORT", "[ADDRESS]:PORT", "@name" or a path. A mapped IPv4 address is spelled as IPv4.
  std::string text() const;

 private:
  const in_addr* ipv4() const;
};

}  // namespace beneath::broker
