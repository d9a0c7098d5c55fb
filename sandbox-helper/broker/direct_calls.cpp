#include "sandbox-helper/broker/direct_calls.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>

#include "common/base/file.hpp"
#include "common/net/name_files.hpp"
#include "common/net/sockets.hpp"
#include "common/net/switchboard.hpp"
#include "sandbox-helper/broker/socket_options.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath::broker {
namespace {

using net::DirectCall;

// The names by which a client may have come to `address` without asking a name server.
std::vector<std::string> local_names_of(const net::HostGrants& grants, const Address& address) {
  std::vector<std::string> names;
  bool any_name = false;
  for (const net::HostGrant& grant : grants) {
    const std::string example = (grant.subdomains ? "any." : "") + grant.endpoint.host;
    if (grant.endpoint.address || !net::names({grant}, {example, std::nullopt, address.port()})) continue;
    any_name = true;
    if (grant.endpoint.is_localhost() && address.is_localhost()) names.push_back(example);
  }
  if (!any_name || !names.empty()) return names;
  return net::names_in_hosts(read_file(AT_FDCWD, "/etc/hosts", 1 << 20).value_or(""), address.host());
}

// Two sockets at one new address of the loopback.
struct MeetingPoint {
  Fd for_proxy;
  Fd deaf_listener;
  std::uint16_t port = 0;
};

Result<MeetingPoint> make_meeting_point(int family) {
  MeetingPoint point;
  for (Fd* socket : {&point.for_proxy, &point.deaf_listener}) {
    *socket = TRY(checked_fd(::socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket"));
    // The first takes a port that nobody has, and only then lets the second share it.
    set_option(socket->get(), SO_REUSEADDR, point.port != 0 ? 1 : 0);
    const Address address = Address::loopback(family, point.port);
    TRY(checked(::bind(socket->get(), &address.any, address.size), "bind"));
    set_option(socket->get(), SO_REUSEADDR, 1);
    point.port = Address::of_socket(socket->get()).port();
  }
  net::tune_for_loopback(point.for_proxy);
  TRY(net::require_hop_limit(point.deaf_listener, family, DirectCall::kHopLimit + 1));
  TRY(checked(::listen(point.deaf_listener.get(), 1), "listen"));
  return point;
}

void set_blocking(int socket, bool blocking) {
  int off = blocking ? 0 : 1;
  ::ioctl(socket, FIONBIO, &off);
}

}  // namespace

bool is_name_server(const WaysOut& ways, const Address& address) {
  return ways.proxy && address.is_ip() && address.port() == net::kNamePort &&
         std::ranges::count(net::ResolverConfig::of_this_machine().servers, address.host()) > 0;
}

std::optional<DirectCall> direct_call_for(const WaysOut& ways, const Address& address) {
  if (!ways.proxy || !address.is_ip()) return std::nullopt;
  const net::Address host = address.host();
  const net::Endpoint literal{host.text(), host, address.port()};
  if (net::names(ways.hosts, literal) || (net::is_alias(host) && host != net::kOwnAddress)) {
    return DirectCall{DirectCall::Kind::connection, literal.text()};
  }
  if (is_name_server(ways, address)) return DirectCall{DirectCall::Kind::name_stream};
  for (std::string& name : local_names_of(ways.hosts, address)) {
    const net::Endpoint named{std::move(name), std::nullopt, address.port()};
    if (net::names(ways.hosts, named)) return DirectCall{DirectCall::Kind::connection, named.text()};
  }
  return std::nullopt;
}

CallResult connect_by_proxy(const WaysOut& ways, int socket, const Address& address, DirectCall request) {
  const bool ipv4 = address.host().is_v4();
  MeetingPoint point = TRY(make_meeting_point(ipv4 ? AF_INET : AF_INET6));
  Address there = Address::loopback(address.family(), point.port);
  if (ipv4) there = there.as_ipv4_loopback();
  set_option(socket, ipv4 ? IP_TTL : IPV6_UNICAST_HOPS, DirectCall::kHopLimit,
             ipv4 ? int{IPPROTO_IP} : int{IPPROTO_IPV6});

  // The attempt must be under way before the proxy hears of it.
  const bool blocking = (::fcntl(socket, F_GETFL) & O_NONBLOCK) == 0;
  if (blocking) set_blocking(socket, false);
  CallResult answer = relay(::connect(socket, &there.any, there.size));
  if (blocking) set_blocking(socket, true);
  const int state = answer ? 0 : answer.error().error_number;
  if (state == EINPROGRESS) {
    request.caller = Address::of_socket(socket).text();
    // If the proxy has too many calls waiting, this one is refused as any other that it does not complete.
    (void)net::place_call(ways.proxy, wire::encode(request),
                          std::array{point.for_proxy.get(), point.deaf_listener.get()});
  }
  // The other socket keeps the port from anyone else for as long as we might dial it.
  point.deaf_listener.reset();
  if (!blocking || (state != EINPROGRESS && state != EALREADY)) return answer;
  return relay(::connect(socket, &there.any, there.size));
}

Result<Fd> swap_for_name_socket(const WaysOut& ways, TrappedCall& call, int socket) {
  // This type keeps the message boundaries, and ignores the address in a send.
  std::array<int, 2> numbers{};
  const int waits = (::fcntl(socket, F_GETFL) & O_NONBLOCK) != 0 ? SOCK_NONBLOCK : 0;
  TRY(checked(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | waits, 0, numbers.data()), "socketpair"));
  Fd ours(numbers[0]);
  const Fd theirs(numbers[1]);
  timeval patience{};
  socklen_t size = sizeof patience;
  if (::getsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, &size) == 0) {
    ::setsockopt(ours.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, size);
  }
  if (!net::place_call(ways.proxy, wire::encode(DirectCall{DirectCall::Kind::name_packets}),
                       std::array{theirs.get()})) {
    return error(ENOBUFS);
  }
  TRY(call.replace(call.arg(0), ours.get()));
  return ours;
}

}  // namespace beneath::broker
