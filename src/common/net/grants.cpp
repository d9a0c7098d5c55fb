#include "common/net/grants.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace beneath::net {

Result<HostGrant> HostGrant::parse(std::string_view text) {
  const auto refuse = [&](std::string_view advice) {
    return fail(Code::invalid_arguments, cat("'", text, "' is not a host to allow: ", advice));
  };
  if (text == "*") return refuse("to allow every host, use --net all");
  if (text.find('/') != std::string_view::npos) return refuse("give HOST[:PORT], without a scheme, path or range");
  const bool subdomains = text.starts_with("*.");
  const auto endpoint = Endpoint::parse(text.substr(subdomains ? 2 : 0));
  if (!endpoint || (subdomains && endpoint->address)) {
    return refuse("give a name in ASCII, *.NAME or an address, with an optional :PORT from 1 to 65535");
  }
  // "8080" and "010.0.0.1" are addresses too, but hardly the ones that were meant.
  if (endpoint->address && endpoint->address->is_v4() && text.substr(0, text.find(':')) != endpoint->host) {
    return refuse("write an IPv4 address as four decimal numbers; for a port of this machine, use --allow-port");
  }
  return HostGrant{*endpoint, subdomains};
}

bool names(const HostGrants& grants, const Endpoint& target) {
  return std::ranges::any_of(grants, [&](const HostGrant& grant) {
    const Endpoint& granted = grant.endpoint;
    if (granted.port == 0 ? target.port != 443 && target.port != 80 : target.port != granted.port) return false;
    return grant.subdomains ? target.host.ends_with('.' + granted.host) : target.host == granted.host;
  });
}

std::optional<Endpoint> granted_endpoint(const HostGrants& grants, const std::string& host) {
  for (const HostGrant& grant : grants) {
    Endpoint target{host, std::nullopt, grant.endpoint.port == 0 ? std::uint16_t{443} : grant.endpoint.port};
    if (names({grant}, target)) return target;
  }
  return std::nullopt;
}

bool may_dial(const HostGrants& grants, const Endpoint& target, const Address& address) {
  const Scope scope = scope_of(address);
  if (scope == Scope::global || names(grants, {address.text(), address, target.port})) return true;
  return scope == Scope::loopback && (target.is_localhost() || names(grants, {"localhost", {}, target.port}));
}

}  // namespace beneath::net
