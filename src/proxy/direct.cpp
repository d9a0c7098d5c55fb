#include "proxy/direct.hpp"

#include <netinet/in.h>

#include <array>

#include "common/base/text.hpp"
#include "common/net/proxy_protocol.hpp"

namespace beneath::net {
namespace {

using namespace std::chrono_literals;

// On the loopback the answer comes at once, unless the caller has given up.
constexpr auto kHandshakeLimit = 2s;

// Lets the caller's connect succeed.
std::optional<Stream> meet_caller(const DirectCall& call, Fd socket, const Event& stop) {
  const auto caller = Endpoint::parse(call.caller);
  if (!caller || !caller->address) return std::nullopt;
  const SocketAddress to = socket_address(*caller->address, caller->port);
  if (!require_hop_limit(socket, to.any.sa_family, DirectCall::kHopLimit)) return std::nullopt;
  if (::connect(socket.get(), &to.any, sizeof to) != 0 && errno != EINPROGRESS) return std::nullopt;
  pollfd ready{socket.get(), POLLOUT, 0};
  if (!stop.await({&ready, 1}, Clock::now() + kHandshakeLimit) || (ready.revents & POLLERR) != 0) return std::nullopt;
  // The kernel sends some packets in the name of no socket, such as a reset after a close.
  (void)require_hop_limit(socket, to.any.sa_family, 0);
  return Stream(std::move(socket), stop);
}

void serve_connection(const DirectCall& call, std::span<Fd, 2> sockets, const Proxy& proxy, NameService& names,
                      const Event& stop) {
  auto target = Endpoint::parse(call.target);
  if (!target) return;
  if (target->address && is_alias(*target->address) && !net::names(proxy.grants, *target)) {
    const auto name = names.name_behind(*target->address);
    if (!name) return;
    target = Endpoint{*name, std::nullopt, target->port};
  }
  const bool as_http = proxy.speaks_http_upstream(*target);
  auto server = as_http ? std::nullopt : proxy.open(*target, stop);
  auto client = as_http || server ? meet_caller(call, std::move(sockets[0]), stop) : std::nullopt;
  sockets[1].reset();
  if (!client) return;
  as_http ? proxy.serve_for(*target, *client, stop) : relay(*client, *server);
}

// Each message comes after its length.
void serve_name_stream(const DirectCall& call, std::span<Fd, 2> sockets, NameService& names, const Event& stop) {
  auto client = meet_caller(call, std::move(sockets[0]), stop);
  sockets[1].reset();
  while (const auto length = client ? client->read_exactly(2) : std::nullopt) {
    const auto byte = [&](std::size_t index) { return std::size_t{static_cast<unsigned char>((*length)[index])}; };
    const std::string answer = names.answer(client->read_exactly(byte(0) << 8 | byte(1)).value_or(""), stop);
    if (answer.empty()) return;
    client->write(cat(static_cast<char>(answer.size() >> 8), static_cast<char>(answer.size()), answer));
  }
}

void answer_on(const Fd& socket, std::string_view query, NameService& names, const Event& stop) {
  const std::string answer = names.answer(query, stop);
  if (!answer.empty()) ::send(socket.get(), answer.data(), answer.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void serve_name_packets(const Fd& socket, NameService& names, const Event& stop) {
  std::array<char, kLongestQuery> query;
  for (pollfd ready{socket.get(), POLLIN, 0}; stop.await({&ready, 1});) {
    const ssize_t size = ::recv(socket.get(), query.data(), query.size(), MSG_DONTWAIT);
    if (size <= 0) return;
    answer_on(socket, {query.data(), static_cast<std::size_t>(size)}, names, stop);
  }
}

}  // namespace

void serve_direct_call(Channel line, const Proxy& proxy, NameService& names, const Event& stop) {
  std::vector<Fd> sockets;
  const auto call = line.receive<DirectCall>(&sockets);
  line = Channel();
  if (!call) return;
  sockets.resize(2);
  switch (call->kind) {
    case DirectCall::Kind::connection:
      return serve_connection(*call, std::span(sockets).first<2>(), proxy, names, stop);
    case DirectCall::Kind::name_stream:
      return serve_name_stream(*call, std::span(sockets).first<2>(), names, stop);
    case DirectCall::Kind::name_packets:
      return serve_name_packets(sockets[0], names, stop);
    case DirectCall::Kind::name_query:
      return answer_on(sockets[0], call->query, names, stop);
  }
}

}  // namespace beneath::net
