#include "common/net/routes.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace beneath::net {
namespace {

constexpr auto npos = std::string_view::npos;

std::string percent_decoded(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto byte =
        text[0] == '%' && text.size() >= 3 ? parse_number<std::uint8_t>(text.substr(1, 2), 16) : std::nullopt;
    out += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 3 : 1);
  }
  return out;
}

Result<std::optional<Upstream>> first_set(const Variables& variables, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const std::string url(trim(variables(name)));
    if (url.empty()) continue;
    auto upstream = Upstream::parse(url);
    if (!upstream) return fail(Code::invalid_config, cat("cannot use ", name, ": ", upstream.error().message));
    return std::move(*upstream);
  }
  return std::nullopt;
}

bool exempts(std::string_view entry, const Endpoint& target) {
  if (entry == "*") return true;
  if (const std::size_t slash = entry.find('/'); slash != npos) {
    const auto network = Address::parse(entry.substr(0, slash));
    const auto bits = parse_number<std::uint8_t>(entry.substr(slash + 1));
    return network && bits && target.address && target.address->within(*network, *bits);
  }
  entry.remove_prefix(entry.starts_with("*.") ? 2 : entry.starts_with('.') ? 1 : 0);
  const auto named = Endpoint::parse(entry);
  if (!named || (named->port != 0 && named->port != target.port)) return false;
  return target.host == named->host || target.host.ends_with('.' + named->host);
}

Failure unusable(std::string_view why) { return fail(Code::invalid_config, std::string(why)); }

}  // namespace

Result<Upstream> Upstream::parse(std::string_view url) {
  Upstream upstream;
  if (const std::size_t end = url.find("://"); end != npos) {
    const std::string scheme = ascii_lower(url.substr(0, end));
    upstream.socks = scheme == "socks5" || scheme == "socks5h" || scheme == "socks";
    if (!upstream.socks && scheme != "http") return unusable("only http:// and socks5:// proxies are supported");
    url.remove_prefix(end + 3);
  }
  if (const std::size_t at = url.rfind('@'); at != npos) {
    const std::size_t colon = std::min(url.find(':'), at);
    upstream.user = percent_decoded(url.substr(0, colon));
    if (colon < at) upstream.password = percent_decoded(url.substr(colon + 1, at - colon - 1));
    url.remove_prefix(at + 1);
  }
  if (upstream.socks && std::max(upstream.user.size(), upstream.password.size()) > 255) {
    return unusable("SOCKS5 takes a user and a password of at most 255 bytes");
  }
  const auto endpoint = Endpoint::parse(url.substr(0, url.find('/')));
  if (!endpoint) return unusable("it is not of the form http://[USER:PASSWORD@]HOST:PORT");
  upstream.endpoint = *endpoint;
  if (endpoint->port == 0) upstream.endpoint.port = upstream.socks ? 1080 : 80;
  return upstream;
}

Routes::Routes(const Variables& variables)
    : for_tunnels_(first_set(variables, {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"})),
      for_requests_(first_set(variables, {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"})),
      no_proxy_(variables("no_proxy")) {
  if (no_proxy_.empty()) no_proxy_ = variables("NO_PROXY");
  std::ranges::replace(no_proxy_, ' ', ',');
}

Result<std::optional<Upstream>> Routes::to(const Endpoint& target, bool tunnel) const {
  // Another machine's loopback is not the one that was granted.
  if (target.is_localhost() || (target.address && scope_of(*target.address) == Scope::loopback)) return std::nullopt;
  for (const std::string_view entry : split(no_proxy_, ',')) {
    if (exempts(entry, target)) return std::nullopt;
  }
  return tunnel ? for_tunnels_ : for_requests_;
}

}  // namespace beneath::net
