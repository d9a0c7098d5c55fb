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

  // For clients that know of no proxy. A connection to `target`, after the same checks and by the same route.
  std::optional<Stream> open(const Endpoint& target, const Event& stop) const;
  // Whether `target` is a plain web server behind the user's own proxy, which would hardly make a tunnel to it.
  bool speaks_http_upstream(const Endpoint& target) const;
  // Serves one request of a client that takes us for that server.
  void serve_for(const Endpoint& target, Stream& client, const Event& stop) const;
};

}  // namespace beneath::net
