#pragma once

#include "common/base/channel.hpp"
#include "proxy/name_service.hpp"

namespace beneath::net {

// Serves one DirectCall of the broker's, which is in `line`.
void serve_direct_call(Channel line, const Proxy& proxy, NameService& names, const Event& stop);

}  // namespace beneath::net
