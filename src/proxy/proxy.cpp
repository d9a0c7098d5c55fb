#include "proxy/proxy.hpp"

#include <algorithm>
#include <atomic>

#include "common/base/text.hpp"
#include "proxy/http.hpp"

namespace beneath::net {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatience = 30s;
// A network that has a proxy often has no working resolver.
constexpr auto kPatienceBeforeUpstream = 1s;
constexpr std::size_t kMaxChunkLine = 4096;
constexpr std::string_view kBadGateway = "502 Bad Gateway";
constexpr Code kRefused = Code::permission_denied;  // By the grants, as opposed to a failure to connect.

bool equal_in_constant_time(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  int difference = 0;
  for (std::size_t i = 0; i < a.size(); ++i) difference |= a[i] ^ b[i];
  return difference == 0;
}

Failure deny(const Proxy& proxy, const Endpoint& asked, const Endpoint& target, const std::string& rule) {
  proxy.on_denial({Denial::Kind::host, "connect", target.text(), rule});
  Endpoint grant = target;
  if (grant.port == 443 || grant.port == 80) grant.port = 0;
  return fail(kRefused, cat("the sandbox does not allow ", asked.text(), rule.empty() ? "" : ": ", rule,
                            ". To allow it, add --allow-host ", shell_quote(grant.text())));
}

// The addresses of the target that may be dialled.
Result<Addresses> checked_addresses(const Proxy& proxy, const Endpoint& target, const Event& stop,
                                    Clock::duration patience) {
  Addresses addresses = TRY(resolve(target, proxy.resolver, stop, Clock::now() + patience));
  if (addresses.empty()) return fail(Code::not_found, cat(target.host, " has no address"));
  const Address first = addresses.front();
  std::erase_if(addresses, [&](const Address& address) { return !may_dial(proxy.grants, target, address); });
  if (!addresses.empty()) return addresses;
  return deny(proxy, target, {first.text(), first, target.port},
              cat(target.host, " leads to the ", name_of(scope_of(first)), " address ", first.text()));
}

struct Server {
  Stream stream;
  std::optional<std::string> proxy_fields;  // Set if this is an HTTP proxy that still has to be told the target.
};

Result<Server> reach_through(const Upstream& upstream, const Proxy& proxy, const Endpoint& target, bool tunnel,
                             const Event& stop) {
  const Addresses addresses = TRY(resolve(upstream.endpoint, proxy.resolver, stop, Clock::now() + kPatience));
  Stream stream = TRY(dial(addresses, upstream.endpoint.port, stop));
  if (!tunnel && !upstream.socks) return Server{std::move(stream), fields_for(upstream)};
  stream.set_deadline(Clock::now() + 2 * kPatience);
  TRY(open_tunnel(upstream, stream, target));
  return Server{std::move(stream)};
}

Result<Server> reach(const Proxy& proxy, const Endpoint& target, bool tunnel, const Event& stop) {
  if (!names(proxy.grants, target)) return deny(proxy, target, target, "");
  const auto upstream = TRY(proxy.routes.to(target, tunnel));
  const auto addresses = checked_addresses(proxy, target, stop, upstream ? kPatienceBeforeUpstream : kPatience);
  // An upstream proxy does its own lookup, and may know names that this machine does not.
  if (!addresses && (!upstream || addresses.error().code == kRefused || addresses.error().code == Code::busy)) {
    return Failure(addresses.error());
  }
  auto server = upstream ? reach_through(*upstream, proxy, target, tunnel, stop)
                         : dial(*addresses, target.port, stop).map([](Stream to) { return Server{std::move(to)}; });
  if (server) return server;
  return fail(Code::io_error, cat("cannot reach ", target.text(), upstream ? " through your own proxy: " : ": ",
                                  server.error().message));
}

// Passes on the body and not a byte more, so that no second request gets through unchecked.
Flow send_body(const Request& request, Stream& client, Stream& server) {
  if (request.content_length == Stream::kToTheEnd) return Flow::source_failed;
  if (!request.chunked) return client.copy_to(server, request.content_length.value_or(0));
  for (;;) {
    const auto size = parse_chunk_size(client.read_line(kMaxChunkLine).value_or(""));
    if (!size || *size == Stream::kToTheEnd) return Flow::source_failed;
    if (!server.write(chunk_line(*size))) return Flow::sink_failed;
    if (const Flow flow = client.copy_to(server, *size); flow != Flow::done) return flow;
    // After the last chunk come trailers, which are dropped.
    if (!client.read_block(*size == 0 ? kMaxHead : 2)) return Flow::source_failed;
    if (!server.write("\r\n")) return Flow::sink_failed;
    if (*size == 0) return Flow::done;
  }
}

// Passes on response heads up to the final one, and returns its status, or 0 if the client got an error instead.
int send_response_heads(Server& server, Stream& client) {
  for (;;) {
    const auto response = parse_response(server.stream.read_block(kMaxHead).value_or(""));
    if (!response || (server.proxy_fields && response->status == 407)) {
      client.write(own_response(kBadGateway, response ? "your own proxy answered 407: check its password in HTTP_PROXY"
                                                      : "the server gave no HTTP answer"));
      return 0;
    }
    if (!client.write(response->head)) return 0;
    if (response->status >= 200 || response->status == 101) return response->status;
  }
}

void exchange(const Request& request, Stream& client, Server& server) {
  server.stream.write(forwarded_head(request, server.proxy_fields));
  std::atomic<int> status = -1;
  const auto upward = [&] {
    if (const Flow flow = send_body(request, client, server.stream); flow != Flow::done) return flow;
    if (request.websocket) status.wait(-1);
    return request.websocket && status == 101 ? client.copy_to(server.stream) : client.discard();
  };
  const auto downward = [&] {
    status = send_response_heads(server, client);
    status.notify_one();
    return status == 0 ? Flow::done : server.stream.copy_to(client);
  };
  duplex(client, server.stream, upward, downward);
}

// The request of a client, or nothing if that has been told what is wrong with it. `origin` goes before a bare path.
std::optional<Request> read_request(Stream& client, const std::string& origin = "") {
  client.set_deadline(Clock::now() + kPatience);
  auto head = client.read_block(kMaxHead);
  if (const std::size_t path = head ? head->find(' ') + 1 : 0; path > 0 && (*head)[path] == '/')
    head->insert(path, origin);
  auto request =
      head ? parse_request(*head) : fail(Code::too_large, "the headers must end within 64 KiB and 30 seconds");
  if (request) return std::move(*request);
  client.finish(own_response("400 Bad Request", request.error().message));
  return std::nullopt;
}

void fulfil(const Proxy& proxy, const Request& request, Stream& client, const Event& stop) {
  auto server = reach(proxy, request.target, request.is_tunnel(), stop);
  if (!server) {
    const Error& error = server.error();
    return client.finish(own_response(error.code == kRefused ? "403 Forbidden" : kBadGateway, error.message));
  }
  if (!request.is_tunnel()) return exchange(request, client, *server);
  if (client.write("HTTP/1.1 200 Connection established\r\n\r\n")) relay(client, server->stream);
}

}  // namespace

void Proxy::serve(Stream& client, const Event& stop) const {
  const auto request = read_request(client);
  if (!request) return;
  if (!token.empty() && !equal_in_constant_time(request->credentials, base64("beneath:" + token))) {
    return client.finish(own_response("407 Proxy Authentication Required", "give the user and password in HTTPS_PROXY",
                                      "Proxy-Authenticate: Basic realm=\"beneath\"\r\n"));
  }
  fulfil(*this, *request, client, stop);
}

std::optional<Stream> Proxy::open(const Endpoint& target, const Event& stop) const {
  auto server = reach(*this, target, true, stop);
  if (server) return std::move(server->stream);
  return std::nullopt;
}

bool Proxy::speaks_http_upstream(const Endpoint& target) const {
  const auto upstream = routes.to(target, false);
  return target.port == 80 && names(grants, target) && (!upstream || upstream->has_value());
}

void Proxy::serve_for(const Endpoint& target, Stream& client, const Event& stop) const {
  if (const auto request = read_request(client, "http://" + target.text())) fulfil(*this, *request, client, stop);
}

}  // namespace beneath::net
