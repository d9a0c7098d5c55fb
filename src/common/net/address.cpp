#include "common/net/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "common/base/text.hpp"

namespace beneath::net {
namespace {

struct Range {
  std::string_view network;
  unsigned bits;
  Scope scope;
};

// After IANA's special-purpose address registries. The first match counts, and no match means reserved.
constexpr auto kRanges = std::to_array<Range>({
    {"0.0.0.0", 8, Scope::reserved},
    {"10.0.0.0", 8, Scope::private_use},
    {"100.64.0.0", 10, Scope::private_use},
    {"127.0.0.0", 8, Scope::loopback},
    {"168.63.129.16", 32, Scope::link_local},  // Azure serves a machine's own configuration here.
    {"169.254.0.0", 16, Scope::link_local},
    {"172.16.0.0", 12, Scope::private_use},
    {"192.0.0.0", 24, Scope::reserved},
    {"192.0.2.0", 24, Scope::reserved},
    {"192.88.99.0", 24, Scope::reserved},
    {"192.168.0.0", 16, Scope::private_use},
    {"198.18.0.0", 15, Scope::reserved},
    {"198.51.100.0", 24, Scope::reserved},
    {"203.0.113.0", 24, Scope::reserved},
    {"224.0.0.0", 4, Scope::multicast},
    {"240.0.0.0", 4, Scope::reserved},
    {"0.0.0.0", 0, Scope::global},
    {"::1", 128, Scope::loopback},
    {"2001::", 23, Scope::reserved},  // Teredo among them.
    {"2001:db8::", 32, Scope::reserved},
    {"3fff::", 20, Scope::reserved},
    {"2000::", 3, Scope::global},
    {"fc00::", 7, Scope::private_use},
    {"fe80::", 10, Scope::link_local},
    {"fec0::", 10, Scope::private_use},
    {"ff00::", 8, Scope::multicast},
});

bool only(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

bool is_name(std::string_view name) {
  if (name.empty() || name.size() > 253 || !only(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")) return false;
  if (name.starts_with('.') || name.ends_with('.') || name.find("..") != std::string_view::npos) return false;
  const auto labels = split(name, '.');
  // Some resolver further on might read a name that ends in a number as an address.
  if (only(labels.back(), "0123456789") || labels.back().starts_with("0x")) return false;
  return std::ranges::all_of(labels, [](std::string_view label) { return label.size() <= 63; });
}

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
  // inet_aton would stop at a space or a NUL and accept what came before.
  if (!only(text, "0123456789abcdefABCDEFxX.:")) return std::nullopt;
  const std::string terminated(text);
  if (in_addr v4{}; ::inet_aton(terminated.c_str(), &v4) != 0) return from_v4(&v4);
  if (Address v6; ::inet_pton(AF_INET6, terminated.c_str(), v6.bytes.data()) == 1) return v6;
  return std::nullopt;
}

Address Address::from_v4(const void* four_bytes) {
  Address address = kLoopback4;
  std::memcpy(&address.bytes[12], four_bytes, 4);
  return address;
}

bool Address::is_v4() const { return std::memcmp(bytes.data(), kLoopback4.bytes.data(), 12) == 0; }

bool Address::within(const Address& network, unsigned bits) const {
  if (network.is_v4()) bits += 96;
  if (bits > 128) return false;
  const unsigned whole = bits / 8;
  if (std::memcmp(bytes.data(), network.bytes.data(), whole) != 0) return false;
  return bits % 8 == 0 || (bytes[whole] ^ network.bytes[whole]) >> (8 - bits % 8) == 0;
}

std::string Address::text() const {
  std::array<char, INET6_ADDRSTRLEN> out{};
  return ::inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? 12 : 0], out.data(), out.size());
}

Scope scope_of(const Address& address) {
  const auto within = [&](std::string_view network, unsigned bits) {
    return address.within(*Address::parse(network), bits);
  };
  if (const bool nat64 = within("64:ff9b::", 96); nat64 || within("2002::", 16)) {
    const Scope carried = scope_of(Address::from_v4(&address.bytes[nat64 ? 12 : 2]));
    // That would be a gateway's loopback, which a grant of localhost must not open.
    return carried == Scope::loopback ? Scope::reserved : carried;
  }
  for (const Range& range : kRanges) {
    if (within(range.network, range.bits)) return range.scope;
  }
  return Scope::reserved;
}

std::string_view name_of(Scope scope) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"global", "loopback", "link-local", "private", "multicast", "reserved"});
  return kNames.at(static_cast<std::size_t>(scope));
}

std::optional<Endpoint> Endpoint::parse(std::string_view text) {
  Endpoint endpoint;
  const std::size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && colon > 0 && (text.find(':') == colon || text[colon - 1] == ']')) {
    endpoint.port = parse_number<std::uint16_t>(text.substr(colon + 1)).value_or(0);
    if (endpoint.port == 0) return std::nullopt;
    text = text.substr(0, colon);
  }
  if (text.find(':') == std::string_view::npos) {
    if (text.ends_with('.')) text.remove_suffix(1);
  } else if (text.starts_with('[') && text.ends_with(']')) {
    text = text.substr(1, text.size() - 2);
  }
  endpoint.address = Address::parse(text);
  endpoint.host = endpoint.address ? endpoint.address->text() : ascii_lower(text);
  if (!endpoint.address && !is_name(endpoint.host)) return std::nullopt;
  return endpoint;
}

std::string Endpoint::text() const {
  const std::string bracketed = address && !address->is_v4() ? cat('[', host, ']') : host;
  return port == 0 ? bracketed : cat(bracketed, ':', port);
}

}  // namespace beneath::net
