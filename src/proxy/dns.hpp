#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/net/address.hpp"

// The little of DNS (RFC 1035) that the proxy needs, as pure functions. No query is ever passed on.
namespace beneath::net {

struct DnsQuery {
  std::string head;  // The header and the question, as they came.
  std::string name;  // As Endpoint spells it; empty if it could not be a host's.
  bool wants_ipv4 = false;
};
// Nothing unless it is an ordinary query with one question.
std::optional<DnsQuery> parse_dns_query(std::string_view message);

enum class DnsStatus : std::uint8_t { ok = 0, server_failure = 2, no_such_name = 3 };
// `address` is IPv4.
std::string dns_answer(const DnsQuery& query, DnsStatus status, const std::optional<Address>& address = std::nullopt);

}  // namespace beneath::net
