#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/channel.hpp"
#include "common/plan/plan.hpp"
#include "common/plan/spec.hpp"

namespace beneath {

// The sandbox's side of the network grants. The proxy serves them.
struct InnerEnds {
  std::vector<Fd> for_launcher;  // In the order that Ready describes.
  Channel socket_requests;
  std::string proxy_token;
  std::vector<std::uint16_t> open_ports;
  std::vector<std::string> env;
};

Result<InnerEnds> open_network_ends(const Spec& spec, const Plan& plan);
// Answers the proxy's requests for sockets on a thread, which takes on the caller's confinement.
Result<> serve_socket_requests(Channel requests);

}  // namespace beneath
