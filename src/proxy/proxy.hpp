#pragma once

#include <functional>
#include <string>

#include "common/net/grants.hpp"
#include "common/plan/outcome.hpp"
#include "proxy/dial.hpp"
#include "proxy/upstream.hpp"

namespace beneath::net {

// The HTTP and CONNECT proxy behind --allow-host.
struct Proxy {
  HostGrants grants;
  std::string token;
  Routes routes;
  Resolver resolver;
  std::function<void(Denial)> on_denial;

  // Serves one request or tunnel, and no more: a connection never changes its target.
  void serve(Stream& client, const Event& stop) const;
};

}  // namespace beneath::net
