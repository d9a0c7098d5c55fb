#include "sandbox-helper/setup/network_ends.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <memory>

#include "common/base/file.hpp"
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

void* answer_requests(void* channel) {
  const std::unique_ptr<Channel> requests(static_cast<Channel*>(channel));
  while (const auto caller = net::pick_up(*requests)) {
    const auto family = caller->receive<std::int32_t>();
    const auto socket = net::tcp_socket(family == AF_INET6 ? AF_INET6 : AF_INET);
    if (socket) (void)caller->send_bytes("", std::array{socket->get()});
  }
  return nullptr;
}

}  // namespace

Result<InnerEnds> open_network_ends(const Spec& spec, const Plan& plan) {
  InnerEnds ends{.open_ports = spec.allow_port};
  if (spec.net_all) return ends;
  for (std::size_t index = 0; plan.network_namespace && index < spec.allow_port.size(); ++index) {
    ends.for_launcher.push_back(TRY(net::listen_on_loopback(spec.allow_port[index])));
  }
  if (!spec.allow_host.empty()) {
    // After the fixed ports, so that it cannot take one of them.
    Fd proxy = TRY(net::listen_on_loopback(0));
    // On the host's loopback, any local process could otherwise use it.
    if (!plan.network_namespace) ends.proxy_token = random_name(32);
    ends.open_ports.push_back(broker::Address::of_socket(proxy.get()).port());
    ends.env = proxy_variables(spec, ends.proxy_token, ends.open_ports.back());
    ends.for_launcher.insert(ends.for_launcher.begin(), std::move(proxy));
  }
  if (plan.network_namespace && !spec.publish.empty()) {
    auto [ours, theirs] = TRY(Channel::make_pair());
    ends.socket_requests = std::move(ours);
    ends.for_launcher.push_back(TRY(checked_fd(::fcntl(theirs.fd(), F_DUPFD_CLOEXEC, 0), "dup")));
  }
  return ends;
}

Result<> serve_socket_requests(Channel requests) {
  if (!requests) return {};
  pthread_t thread{};
  const int error = ::pthread_create(&thread, nullptr, answer_requests, new Channel(std::move(requests)));
  if (error != 0) return fail_errno("pthread_create", error);
  ::pthread_detach(thread);
  return {};
}

}  // namespace beneath
