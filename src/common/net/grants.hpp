#pragma once

#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/net/address.hpp"

namespace beneath::net {

// One --allow-host.
struct HostGrant {
  Endpoint endpoint;        // Without a port: 443 and 80.
  bool subdomains = false;  // "*.host": every name under the host, but not the host itself.

  static Result<HostGrant> parse(std::string_view text);
};
using HostGrants = std::vector<HostGrant>;

// Whether a grant names `target`. Asked before any lookup, since a lookup itself carries data out.
bool names(const HostGrants& grants, const Endpoint& target);
// `host` with a port on which a grant names it, if there is one.
std::optional<Endpoint> granted_endpoint(const HostGrants& grants, const std::string& host);
// Whether a granted `target` may be reached at `address`: one that is not global needs a grant of its own, or of
// localhost for the loopback.
bool may_dial(const HostGrants& grants, const Endpoint& target, const Address& address);

}  // namespace beneath::net
