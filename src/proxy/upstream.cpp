#include "proxy/upstream.hpp"

#include "common/base/text.hpp"
#include "proxy/http.hpp"

namespace beneath::net {
namespace {

using namespace std::literals;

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

std::string fields_for(const Upstream& upstream) {
  if (upstream.user.empty() && upstream.password.empty()) return "";
  return cat("Proxy-Authorization: Basic ", base64(cat(upstream.user, ':', upstream.password)), "\r\n");
}

Result<> open_tunnel(const Upstream& upstream, Stream& stream, const Endpoint& target) {
  if (upstream.socks) return open_socks_tunnel(upstream, stream, target);
  stream.write(
      cat("CONNECT ", target.text(), " HTTP/1.1\r\nHost: ", target.text(), "\r\n", fields_for(upstream), "\r\n"));
  const auto response = parse_response(stream.read_block(kMaxHead).value_or(""));
  if (!response) return refused("it gave no HTTP answer");
  // Only the number is passed on: an error page may quote the request, with the credentials.
  if (response->status / 100 != 2) return refused(cat("it answered ", response->status));
  return {};
}

}  // namespace beneath::net
