#pragma once

#include "common/base/error.hpp"
#include "common/net/address.hpp"

namespace beneath::net {

// Makes `address` one of this network namespace's own, on a loopback device that is up. Needs the capability for it.
Result<> add_to_loopback(const Address& address);

}  // namespace beneath::net
