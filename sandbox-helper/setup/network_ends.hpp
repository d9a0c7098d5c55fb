#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/channel.hpp"
#include "common/plan/plan.hpp"
#include "common/plan/spec.hpp"
#include "sandbox-helper/broker/ways_out.hpp"

namespace beneath {

// The sandbox's side of the network grants. The proxy serves them.
struct InnerEnds {
  std::vector<Fd> for_launcher;  // In the order that Ready describes.
  Fd socket_requests;
  std::string proxy_token;
  broker::WaysOut ways_out;
  std::vector<std::string> env;
};

Result<InnerEnds> open_network_ends(const Spec& spec, const Plan& plan);
// Answers the proxy's requests for sockets on a thread, which takes on the caller's confinement.
Result<> serve_socket_requests(Fd requests);

}  // namespace beneath
