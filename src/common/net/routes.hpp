#pragma once

#include <functional>
#include <optional>
#include <string>

#include "common/base/error.hpp"
#include "common/net/address.hpp"

namespace beneath::net {

// The value of an environment variable, empty if it is not set.
using Variables = std::function<std::string(const std::string& name)>;

// All that Routes reads.
constexpr std::string_view kRouteVariables =
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy";

// A proxy of the user's own.
struct Upstream {
  bool socks = false;
  Endpoint endpoint;
  std::string user;
  std::string password;

  // [http://|socks5://|socks5h://][USER[:PASSWORD]@]HOST[:PORT]. An error never quotes the URL.
  static Result<Upstream> parse(std::string_view url);
};

// Which proxy the user's environment asks for, read once.
class Routes {
 public:
  explicit Routes(const Variables& variables);

  // Nothing means directly. A proxy that cannot be used is an error, never a reason to go round it.
  Result<std::optional<Upstream>> to(const Endpoint& target, bool tunnel) const;

 private:
  Result<std::optional<Upstream>> for_tunnels_;
  Result<std::optional<Upstream>> for_requests_;
  std::string no_proxy_;
};

}  // namespace beneath::net
