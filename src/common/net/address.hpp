#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Hosts and addresses as values. Nothing here touches the network.
namespace beneath::net {

// IPv4 is held in its mapped form, ::ffff:a.b.c.d, so that the two spellings are one value.
struct Address {
  std::array<std::uint8_t, 16> bytes{};

  // IPv6 without brackets or zone, or IPv4 in any spelling that a resolver takes: 127.1, 0x7f.0.0.1, 2130706433.
  static std::optional<Address> parse(std::string_view text);
  static Address from_v4(const void* four_bytes);
  bool is_v4() const;
  // `bits` counts within the family of `network`.
  bool within(const Address& network, unsigned bits) const;
  std::string text() const;
  bool operator==(const Address&) const = default;
};

constexpr Address kLoopback4{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 127, 0, 0, 1}};
constexpr Address kLoopback6{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

enum class Scope : std::uint8_t { global, loopback, link_local, private_use, multicast, reserved };
// An IPv4 address carried inside an IPv6 one (NAT64, 6to4) is global only if it is so by itself.
Scope scope_of(const Address& address);
std::string_view name_of(Scope scope);

struct Endpoint {
  std::string host;                // A lower-case name without a final dot, or the usual spelling of `address`.
  std::optional<Address> address;  // Set if the host is a literal.
  std::uint16_t port = 0;          // 0 if none was given.

  // HOST, HOST:PORT, [IPV6], [IPV6]:PORT or IPV6.
  static std::optional<Endpoint> parse(std::string_view text);
  // "localhost" or a name under it, which by RFC 6761 is the loopback and is never looked up.
  bool is_localhost() const { return host == "localhost" || host.ends_with(".localhost"); }
  std::string text() const;
};

}  // namespace beneath::net
