#pragma once

#include <optional>

#include "common/net/proxy_protocol.hpp"
#include "sandbox-helper/broker/socket_address.hpp"
#include "sandbox-helper/broker/trapped_call.hpp"
#include "sandbox-helper/broker/ways_out.hpp"

// Brings clients that know of no proxy to the proxy. Their bytes are never looked at here.
namespace beneath::broker {

// Whether the proxy stands in for a name server at `address`.
bool is_name_server(const WaysOut& ways, const Address& address);
// What to ask of the proxy for a TCP connect to `address`; nothing if no grant could cover it.
std::optional<net::DirectCall> direct_call_for(const WaysOut& ways, const Address& address);

// Does the work of connect(2) on `socket`, and so may block.
CallResult connect_by_proxy(const WaysOut& ways, int socket, const Address& address, net::DirectCall request);

// Puts a socket that leads to the proxy's name service in the place of `socket`, a UDP one that the call is about to
// connect. Returns the new one.
Result<Fd> swap_for_name_socket(const WaysOut& ways, TrappedCall& call, int socket);

}  // namespace beneath::broker
