#include "proxy/upstream.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "proxy/http.hpp"

namespace beneath::net {
namespace {

using namespace std::literals;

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

Failure refused(std::string_view why) { return fail(Code::io_error, std::string(why)); }

std::string counted(std::string_view text) { return cat(static_cast<char>(text.size()), text); }

// RFC 1928, and RFC 1929 for the password.
Result<> open_socks_tunnel(const Upstream& upstream, Stream& stream, const Endpoint& target) {
  const auto ask = [&](std::string_view message, std::size_t length) {
    return stream.write(message) ? stream.read_exactly(length).value_or("") : "";
  };
  const std::string method = ask(upstream.user.empty() ? "\5\1\0"sv : "\5\2\0\2"sv, 2);
  if (method == "\5\2") {
    if (!ask(cat('\1', counted(upstream.user), counted(upstream.password)), 2).ends_with('\0')) {
      return refused("it refused the password");
    }
  } else if (method != "\5\0"sv) {
    return refused("it is no SOCKS5 proxy, or wants a password");
  }

  std::string where = '\3' + counted(target.host);
  if (const auto& address = target.address) {
    where = address->is_v4() ? "\1" : "\4";
    where.append(address->bytes.end() - (address->is_v4() ? 4 : 16), address->bytes.end());
  }
  const std::string reply =
      ask(cat("\5\1\0"sv, where, static_cast<char>(target.port >> 8), static_cast<char>(target.port)), 5);
  if (!reply.starts_with("\5\0"sv)) return refused("it did not connect");
  // The reply ends with an address, whose first byte is read already, and a port.
  const std::size_t rest = reply[3] == 1 ? 3 : reply[3] == 4 ? 15 : static_cast<std::uint8_t>(reply[4]);
  if (!stream.read_exactly(rest + 2)) return refused("its answer was cut short");
  return {};
}

}  // namespace

Result<Upstream> Upstream::parse(std::string_view url) {
  Upstream upstream;
  if (const std::size_t end = url.find("://"); end != npos) {
    const std::string scheme = ascii_lower(url.substr(0, end));
    upstream.socks = scheme == "socks5" || scheme == "socks5h" || scheme == "socks";
    if (!upstream.socks && scheme != "http") return refused("only http:// and socks5:// proxies are supported");
    url.remove_prefix(end + 3);
  }
  if (const std::size_t at = url.rfind('@'); at != npos) {
    const std::size_t colon = std::min(url.find(':'), at);
    upstream.user = percent_decoded(url.substr(0, colon));
    if (colon < at) upstream.password = percent_decoded(url.substr(colon + 1, at - colon - 1));
    url.remove_prefix(at + 1);
  }
  if (upstream.socks && std::max(upstream.user.size(), upstream.password.size()) > 255) {
    return refused("SOCKS5 takes a user and a password of at most 255 bytes");
  }
  const auto endpoint = Endpoint::parse(url.substr(0, url.find('/')));
  if (!endpoint) return refused("it is not of the form http://[USER:PASSWORD@]HOST:PORT");
  upstream.endpoint = *endpoint;
  if (endpoint->port == 0) upstream.endpoint.port = upstream.socks ? 1080 : 80;
  return upstream;
}

std::string Upstream::fields() const {
  if (user.empty() && password.empty()) return "";
  return cat("Proxy-Authorization: Basic ", base64(cat(user, ':', password)), "\r\n");
}

Result<> Upstream::open_tunnel(Stream& stream, const Endpoint& target) const {
  if (socks) return open_socks_tunnel(*this, stream, target);
  stream.write(cat("CONNECT ", target.text(), " HTTP/1.1\r\nHost: ", target.text(), "\r\n", fields(), "\r\n"));
  const auto response = parse_response(stream.read_block(kMaxHead).value_or(""));
  if (!response) return refused("it gave no HTTP answer");
  // Only the number is passed on: an error page may quote the request, with the credentials.
  if (response->status / 100 != 2) return refused(cat("it answered ", response->status));
  return {};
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
