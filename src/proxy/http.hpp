#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/net/address.hpp"

// The little of HTTP/1 that the proxy needs, as pure functions. What is passed on is always written afresh from what
// was parsed, so a server cannot read it differently.
namespace beneath::net {

constexpr std::size_t kMaxHead = 64 << 10;

struct Request {
  std::string method;
  Endpoint target;   // With a port.
  std::string path;  // Empty for CONNECT.
  std::string version;
  std::string fields;       // The lines to pass on as they are.
  std::string credentials;  // Of "Proxy-Authorization: Basic", still in base64.
  std::optional<std::uint64_t> content_length;
  bool chunked = false;
  bool websocket = false;

  bool is_tunnel() const { return method == "CONNECT"; }
};

// `head` runs to the empty line.
Result<Request> parse_request(std::string_view head);
// The head for the target itself or, with `proxy_fields`, for another proxy. Its Host is the target, and it asks the
// server to close the connection after this one request.
std::string forwarded_head(const Request& request, const std::optional<std::string>& proxy_fields = std::nullopt);

struct Response {
  int status = 0;
  std::string head;  // For the client. A final response tells it not to use the connection again.
};
Result<Response> parse_response(std::string_view head);

// The size in the line that starts a chunk.
std::optional<std::uint64_t> parse_chunk_size(std::string_view line);
std::string chunk_line(std::uint64_t size);

// A whole response of the proxy's own. `status` is like "403 Forbidden".
std::string own_response(std::string_view status, std::string_view message, std::string_view fields = {});
std::string base64(std::string_view bytes);

}  // namespace beneath::net
