#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/net/address.hpp"

// The files by which programs look names up.
namespace beneath::net {

constexpr std::uint16_t kNamePort = 53;

struct ResolverConfig {
  std::vector<Address> servers;     // The loopback, if the file names none.
  std::vector<std::string> search;  // In lower case, without a final dot.

  static ResolverConfig parse(std::string_view text);
  static ResolverConfig of_this_machine();
};

// The names that the text of a hosts file gives to `address`.
std::vector<std::string> names_in_hosts(std::string_view text, const Address& address);

}  // namespace beneath::net
