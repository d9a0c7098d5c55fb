#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/net/sockets.hpp"
#include "proxy/stream.hpp"

namespace beneath::net {

using Addresses = std::vector<Address>;
using Resolver = std::function<Result<Addresses>(const std::string& name)>;
using SocketMaker = std::function<Result<Fd>(int family)>;

// The system's resolver. It blocks, and nothing can interrupt it.
Result<Addresses> system_lookup(const std::string& name);
// Where `endpoint` is. A lookup runs on a thread of its own, which is left behind at a stop or the deadline.
// `busy` if no lookup could be started.
Result<Addresses> resolve(const Endpoint& endpoint, const Resolver& resolver, const Event& stop,
                          Clock::time_point deadline);

// Connects to the first of `addresses` that answers. A silent one holds up the next only briefly.
Result<Stream> dial(const Addresses& addresses, std::uint16_t port, const Event& stop,
                    const SocketMaker& make_socket = tcp_socket);

}  // namespace beneath::net
