#include "sandbox-helper/setup/network_ends.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <memory>
#include <ranges>

#include "common/base/file.hpp"
#include "common/net/interfaces.hpp"
#include "common/net/name_files.hpp"
#include "common/net/proxy_protocol.hpp"
#include "common/net/sockets.hpp"
#include "common/net/switchboard.hpp"
#include "sandbox-helper/broker/socket_address.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath {
namespace {

std::vector<std::string> proxy_variables(const Spec& spec, const std::string& token, std::uint16_t port) {
  const std::string url = cat("http://", token.empty() ? "" : cat("beneath:", token, "@"), "127.0.0.1:", port);
  // The sandbox's own servers are reached directly, unless a grant means the host's by that name.
  std::vector<std::string> direct{"localhost", "127.0.0.1", "::1"};
  std::erase_if(direct, [&](const std::string& name) {
    return std::ranges::any_of(spec.allow_host, [&](const std::string& grant) {
      return grant == name || grant.starts_with(name + ":") || grant.starts_with(cat("[", name, "]"));
    });
  });
  std::vector<std::string> env{"NODE_USE_ENV_PROXY=1"};
  for (const char* name : {"HTTPS_PROXY=", "HTTP_PROXY=", "https_proxy=", "http_proxy="}) env.push_back(name + url);
  for (const char* name : {"NO_PROXY=", "no_proxy="}) env.push_back(name + join(direct, ","));
  return env;
}

void* answer_requests(void* switchboard) {
  const std::unique_ptr<Fd> requests(static_cast<Fd*>(switchboard));
  while (const auto caller = net::pick_up(*requests)) {
    const auto family = caller->receive<std::int32_t>();
    const auto socket = net::tcp_socket(family == AF_INET6 ? AF_INET6 : AF_INET);
    if (socket) (void)caller->send_bytes("", std::array{socket->get()});
  }
  return nullptr;
}

Result<Fd> copy_of(const Channel& channel) { return checked_fd(::fcntl(channel.fd(), F_DUPFD_CLOEXEC, 0), "dup"); }

Result<> open_http_end(const Spec& spec, const Plan& plan, InnerEnds& ends) {
  Fd listener = TRY(net::listen_on_loopback(0));
  // On the host's loopback, any local process could otherwise use it.
  if (!plan.network_namespace) ends.proxy_token = random_name(32);
  ends.ways_out.open_ports.push_back(broker::Address::of_socket(listener.get()).port());
  ends.env = proxy_variables(spec, ends.proxy_token, ends.ways_out.open_ports.back());
  ends.for_launcher.push_back(std::move(listener));
  return {};
}

Result<> open_direct_calls(const Spec& spec, InnerEnds& ends) {
  for (const std::string& text : spec.allow_host) ends.ways_out.hosts.push_back(TRY(net::HostGrant::parse(text)));
  auto [callers, proxy] = TRY(Channel::make_pair());
  for (const Channel* end : {&proxy, &callers}) {
    TRY(checked(::fcntl(end->fd(), F_SETFL, O_NONBLOCK), "fcntl"));
    ends.for_launcher.push_back(TRY(copy_of(*end)));
  }
  ends.ways_out.proxy = std::move(callers);
  return {};
}

// The name servers that programs will ask become addresses of the network namespace. The broker stands in for any
// that cannot.
Result<> open_name_ends(InnerEnds& ends) {
  // Asked with AI_ADDRCONFIG, the C library looks up only the families in which it has more than the loopback.
  TRY(net::add_to_loopback(net::kOwnAddress));
  (void)net::add_to_loopback(*net::Address::parse("2001:2::1"));
  constexpr std::size_t kMostServers = 8;
  for (const net::Address& server : net::ResolverConfig::of_this_machine().servers | std::views::take(kMostServers)) {
    if (net::scope_of(server) != net::Scope::loopback) (void)net::add_to_loopback(server);
    const net::SocketAddress at = net::socket_address(server, net::kNamePort);
    Fd socket(::socket(at.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    if (!socket || ::bind(socket.get(), &at.any, sizeof at) != 0) continue;
    ends.ways_out.name_servers.push_back(server);
    ends.for_launcher.push_back(std::move(socket));
  }
  return {};
}

}  // namespace

Result<InnerEnds> open_network_ends(const Spec& spec, const Plan& plan) {
  InnerEnds ends{.ways_out = {.open_ports = spec.allow_port}};
  if (spec.net_all) return ends;
  // First, so that the proxy cannot take one of their ports.
  std::vector<Fd> forwards;
  for (std::size_t index = 0; plan.network_namespace && index < spec.allow_port.size(); ++index) {
    forwards.push_back(TRY(net::listen_on_loopback(spec.allow_port[index])));
  }
  const bool takes_calls = !spec.allow_host.empty() && plan.broker;
  if (!spec.allow_host.empty()) TRY(open_http_end(spec, plan, ends));
  if (takes_calls) TRY(open_direct_calls(spec, ends));
  std::ranges::move(forwards, std::back_inserter(ends.for_launcher));
  if (plan.network_namespace && !spec.publish.empty()) {
    const auto [ours, theirs] = TRY(Channel::make_pair());
    ends.socket_requests = TRY(copy_of(ours));
    ends.for_launcher.push_back(TRY(copy_of(theirs)));
  }
  if (takes_calls && plan.network_namespace) TRY(open_name_ends(ends));
  return ends;
}

Result<> serve_socket_requests(Fd requests) {
  if (!requests) return {};
  pthread_t thread{};
  const int error = ::pthread_create(&thread, nullptr, answer_requests, new Fd(std::move(requests)));
  if (error != 0) return fail_errno("pthread_create", error);
  ::pthread_detach(thread);
  return {};
}

}  // namespace beneath
