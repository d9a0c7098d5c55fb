#pragma once

#include <string>

#include "common/net/routes.hpp"
#include "proxy/stream.hpp"

// Speaking to a proxy of the user's own.
namespace beneath::net {

// What to add to a request to it.
std::string fields_for(const Upstream& upstream);
// Turns a connection to it into one to `target`.
Result<> open_tunnel(const Upstream& upstream, Stream& stream, const Endpoint& target);

}  // namespace beneath::net
