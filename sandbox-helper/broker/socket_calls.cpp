#include "sandbox-helper/broker/socket_calls.hpp"

#include <linux/openat2.h>

#include <array>
#include <memory>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/net/name_files.hpp"
#include "sandbox-helper/broker/direct_calls.hpp"
#include "sandbox-helper/broker/socket_options.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath::broker {
namespace {

constexpr int kTypeMask = 0xf;

bool is_ip_socket(int socket) {
  const int family = option_of(socket, SO_DOMAIN);
  return family == AF_INET || family == AF_INET6;
}

// A datagram can be addressed to any socket in each send. This type keeps the message boundaries and has one peer.
int without_datagrams(int type) {
  const int kind = type & kTypeMask;
  return kind == SOCK_DGRAM || kind == SOCK_RAW ? (type & ~kTypeMask) | SOCK_SEQPACKET : type;
}

std::string key_of(const Status& file) {
  return cat("file ", file.stx_dev_major, ":", file.stx_dev_minor, ":", file.stx_ino);
}

// Each type of socket has abstract names of its own.
std::string key_of(int socket, const Address& abstract) { return cat(option_of(socket, SO_TYPE), abstract.text()); }

}  // namespace

CallResult SocketCalls::socket(TrappedCall& call) {
  const int family = call.arg(0);
  const int type = family == AF_UNIX ? without_datagrams(call.arg(1)) : call.arg(1);
  const int protocol = call.arg(2);
  const bool on_host = context_.plan.broker_network && (family == AF_INET || family == AF_INET6);
  const bool udp = on_host && (type & kTypeMask) == SOCK_DGRAM;
  if (on_host && !udp && (type & kTypeMask) != SOCK_STREAM) return error(EACCES);
  if (on_host && protocol != 0 && protocol != (udp ? IPPROTO_UDP : IPPROTO_TCP)) return error(EPROTONOSUPPORT);
  // The arguments are all in registers.
  if (!udp && type == call.arg(1) && !store_.keeps_copies()) return proceed();
  Fd made = TRY(udp ? udp_.make(family, type) : checked_fd(::socket(family, type | SOCK_CLOEXEC, protocol), "socket"));
  CallResult number = call.give(made.get(), (type & SOCK_CLOEXEC) != 0);
  if (number) store_.keep(std::move(made));
  return number;
}

CallResult SocketCalls::socketpair(TrappedCall& call) {
  std::array<int, 2> numbers{};
  TRY(call.require_free_descriptors(numbers.size()));
  TRY(call.read(call.wide(3), numbers.data(), sizeof numbers));
  TRY(checked(::socketpair(AF_UNIX, without_datagrams(call.arg(1)) | SOCK_CLOEXEC, call.arg(2), numbers.data()),
              "socketpair"));
  const std::array<Fd, 2> ends{Fd(numbers[0]), Fd(numbers[1])};
  for (int& number : numbers) {
    number = static_cast<int>(TRY(call.give(number, (call.arg(1) & SOCK_CLOEXEC) != 0)).value);
  }
  TRY(call.write(call.wide(3), numbers.data(), sizeof numbers));
  return Reply{};
}

CallResult SocketCalls::bind_path(TrappedCall& call, int socket, const Address& address) {
  const Fd directory = TRY(call.open_place(AT_FDCWD));
  const std::string text = address.text();
  const MakeByHand make{[&](const Location& location) {
    // A socket reports its address as it was given, and programs pass that on. So it is bound by the caller's own
    // spelling, unless that goes through /proc, where it could lead us elsewhere or be changed.
    const Fd ours =
        open_resolved(directory.get(), std::string(parent_of(text)).c_str(), O_PATH, 0, RESOLVE_NO_MAGICLINKS);
    const auto seen = status_of(ours.get());
    const auto judged = status_of(location.parent.get());
    const std::lock_guard lock(working_directory_);
    const bool as_given = seen && judged && id_of(*seen) == id_of(*judged) && ::fchdir(directory.get()) == 0;
    if (!as_given && ::fchdir(location.parent.get()) != 0) return -1;
    const Address spelled = as_given ? address : Address::of_path(location.spelled());
    if (::bind(socket, &spelled.any, spelled.size) != 0) return -1;
    if (const auto file = location.status()) context_.endpoints.add(socket, key_of(*file));
    return 0;
  }};
  CallResult answer = committer_.commit(call, {"bind", make, {.path = text}});
  if (!answer && answer.error().error_number == EEXIST) return error(EADDRINUSE);
  if (!answer || !answer->proceeds() || !context_.plan.broker_sockets) return answer;
  const auto location = locate(call, context_.places, AT_FDCWD, text, Last::entry);
  if (!location) return Failure(location.error());
  return error(location->status() ? EADDRINUSE : EACCES);
}

CallResult SocketCalls::bind_loopback(int socket, const Address& address) {
  if (!address.is_ip()) return error(EINVAL);
  if (!address.is_wildcard() && !address.is_loopback()) return error(EADDRNOTAVAIL);
  // A wildcard for both families can have only one loopback address, and IPv4's is the one that all clients can reach.
  const bool both = address.is_wildcard() && option_of(socket, IPV6_V6ONLY, IPPROTO_IPV6) == 0;
  const Address bound = both ? address.as_ipv4_loopback() : address.without_wildcard();
  if (bound.port() != 0) TRY(require_unused(bound));
  TRY(relay(::bind(socket, &bound.any, bound.size)));
  // Other sockets of the run may share it.
  const std::lock_guard lock(unused_mutex_);
  found_unused_.insert(Address::of_socket(socket).text());
  return Reply{};
}

// With SO_REUSEPORT a socket could join a listener of the host, and the caller can set that while we look.
Result<> SocketCalls::require_unused(const Address& address) {
  // A container's runtime leads this port to a resolver, whoever has bound it.
  if (address.port() == net::kNamePort) return error(EACCES);
  const std::lock_guard lock(unused_mutex_);
  if (found_unused_.contains(address.text()) || context_.endpoints.has(address.text())) return {};
  const Fd probe = TRY(checked_fd(::socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  set_option(probe.get(), SO_REUSEADDR, 1);
  set_option(probe.get(), IPV6_V6ONLY, 0, IPPROTO_IPV6);
  return ::bind(probe.get(), &address.any, address.size) != 0 && errno == EADDRINUSE ? error(errno) : Result<>();
}

CallResult SocketCalls::bind(TrappedCall& call) {
  const Address address = TRY(read_address(call, call.wide(1), call.arg(2)));
  if (!address.is_path() && !context_.plan.broker_sockets) return proceed();
  const auto socket = store_.get(call, call.arg(0));
  if (!socket) return error(socket.error().error_number == EISCONN ? EINVAL : socket.error().error_number);
  const int fd = socket->get();
  if (address.is_path() && option_of(fd, SO_DOMAIN) == AF_UNIX) return bind_path(call, fd, address);
  if (udp_.has(fd)) return udp_.bind(call, fd, address);

  const auto attempt = [&] {
    if (context_.plan.broker_network && is_ip_socket(fd)) return bind_loopback(fd, address);
    return relay(::bind(fd, &address.any, address.size));
  };
  CallResult answer = call.as_caller(attempt);
  // Our own copy of a closed socket may be what holds the address.
  if (!answer && answer.error().error_number == EADDRINUSE && store_.collect()) answer = call.as_caller(attempt);
  if (answer && address.family() == AF_UNIX) context_.endpoints.add(fd, key_of(fd, Address::of_socket(fd)));
  return answer;
}

CallResult SocketCalls::listen_on_loopback(int socket, int backlog) {
  if (option_of(socket, SO_TYPE) != SOCK_STREAM) return error(EOPNOTSUPP);
  const bool listening = option_of(socket, SO_ACCEPTCONN) > 0;
  context_.endpoints.note_hangups();
  if (Address::of_socket(socket).is_wildcard()) {
    Address anywhere = Address::of_socket(socket);
    anywhere.v4.sin_port = 0;
    TRY(bind_loopback(socket, anywhere));
  }
  const Address address = Address::of_socket(socket);
  if (!address.is_loopback()) return error(EACCES);
  // With SO_REUSEPORT it could join a listener of the host, and so make that port its own.
  const bool alone = option_of(socket, SO_REUSEPORT) > 0 && !context_.endpoints.has(address.text());
  if (alone) set_option(socket, SO_REUSEPORT, 0);
  CallResult answer = relay(::listen(socket, backlog));
  if (alone) set_option(socket, SO_REUSEPORT, 1);
  if (!listening || Address::of_socket(socket).port() == address.port()) return answer;
  // Another thread has shut it down meanwhile, and its old port must not pass for ours.
  ::shutdown(socket, SHUT_RDWR);
  context_.endpoints.note_hangups();
  return error(EINVAL);
}

CallResult SocketCalls::listen(TrappedCall& call) {
  const auto socket = store_.get(call, call.arg(0));
  // Without our copy, it is most likely listening already and being given another backlog.
  if (!socket) return socket.error().error_number == EISCONN ? CallResult() : Failure(socket.error());
  const int fd = socket->get();
  const bool ip = is_ip_socket(fd);
  // Left to the caller where that is safe, so that clients see the right peer.
  if (!ip && !context_.plan.broker_network && !store_.keeps_copies()) return proceed();
  CallResult answer =
      ip && context_.plan.broker_network ? listen_on_loopback(fd, call.arg(1)) : relay(::listen(fd, call.arg(1)));
  if (!answer) return answer;
  if (ip) {
    const Address bound = Address::of_socket(fd);
    context_.endpoints.add(fd, bound.text(), true);
    // Whoever tried this port before was waiting for the run's own server.
    for (const int family : {AF_INET, AF_INET6})
      bounds_.log().withdraw(Denial::Kind::address, Address::loopback(family, bound.port()).text());
    // A listener for both families was given 127.0.0.1, and answers for [::1] too. Each key takes a descriptor.
    if (bound.family() == AF_INET6 && bound.text() == bound.as_ipv4_loopback().text()) {
      context_.endpoints.add(Fd(::fcntl(fd, F_DUPFD_CLOEXEC, 0)).get(), cat("both:", bound.port()), true);
    }
  }
  store_.drop(fd);
  return answer;
}

Result<Fd> SocketCalls::judge_path(TrappedCall& call, const std::string& text) {
  auto location = locate(call, context_.places, AT_FDCWD, text, Last::followed);
  const auto status = location ? location->status() : std::nullopt;
  if (!status) {
    const int cause = location ? errno : location.error().error_number;
    // The mount view may be hiding it.
    if (context_.plan.namespaces && text.starts_with('/')) bounds_.log().note(Denial::Kind::socket, "connect", text);
    return error(cause);
  }
  Fd file = location->object ? std::move(location->object)
                             : TRY(open_at(location->parent.get(), location->spelled(), O_PATH | O_NOFOLLOW));
  const Status held = status_of(file.get()).value_or(Status{});
  if (!S_ISSOCK(held.stx_mode)) return error(ECONNREFUSED);
  const bool granted = std::ranges::any_of(context_.places.list, [&](const Place& place) {
    return place.use == Place::Use::socket && place.path == location->path;
  });
  if (granted || context_.endpoints.has(key_of(held))) return file;
  bounds_.log().note(Denial::Kind::socket, "connect", location->path);
  // Inside, it is most likely left over from an earlier run, which is what this value tells a server.
  return error(bounds_.is_inside(*location) ? ECONNREFUSED : EACCES);
}

bool SocketCalls::is_open(const Address& address) const {
  if (address.is_localhost() && std::ranges::count(context_.ways_out.open_ports, address.port()) > 0) return true;
  if (context_.endpoints.has(address.text())) return true;
  // In a network namespace listeners keep their wildcard.
  return context_.plan.network_namespace && (address.is_loopback() || address.host() == net::kOwnAddress) &&
         (context_.endpoints.has(cat("0.0.0.0:", address.port())) ||
          context_.endpoints.has(cat("[::]:", address.port())));
}

Result<Address> SocketCalls::judge_ip(int socket, const Address& given) {
  if (context_.spec.net_all) return given;
  const Address address = given.without_wildcard();
  if (!context_.plan.broker_network) {
    // To connect a UDP socket sends nothing, and mostly serves to find a route.
    const bool telling =
        option_of(socket, SO_TYPE) == SOCK_STREAM || (address.port() == net::kNamePort && !context_.ways_out.proxy);
    if (address.is_ip() && telling && !is_open(address))
      bounds_.log().note(Denial::Kind::address, "connect", address.text());
    return given;
  }
  if (!address.is_ip()) return error(EAFNOSUPPORT);
  if (address.is_loopback() && is_open(address)) return address;
  if (address.is_localhost() && context_.endpoints.has(cat("both:", address.port()))) {
    return address.as_ipv4_loopback();
  }
  bounds_.log().note(Denial::Kind::address, "connect", address.text());
  return error(address.is_loopback() ? ECONNREFUSED : ENETUNREACH);
}

// Nothing if the proxy has no part in this connect.
std::optional<CallResult> SocketCalls::connect_to_proxy(TrappedCall& call, int socket, const Address& given) {
  const WaysOut& ways = context_.ways_out;
  const Address address = given.without_wildcard();
  if (!ways.proxy || !address.is_ip() || !is_ip_socket(socket)) return std::nullopt;
  if (option_of(socket, SO_TYPE) != SOCK_STREAM) {
    // A name server that the network namespace has no socket for, since it was set after the run began.
    if (std::ranges::count(ways.name_servers, address.host()) > 0 || !is_name_server(ways, address))
      return std::nullopt;
    return swap_for_name_socket(ways, call, socket).map([](const Fd&) { return Reply{}; });
  }
  if (is_open(address) || (address.is_localhost() && context_.endpoints.has(cat("both:", address.port()))))
    return std::nullopt;
  const auto request = direct_call_for(ways, address);
  if (!request) return std::nullopt;
  return call.wait_as_caller([&] { return connect_by_proxy(ways, socket, address, *request); });
}

CallResult SocketCalls::connect_checked(TrappedCall& call, int socket, Address address) {
  const int family = option_of(socket, SO_DOMAIN);
  // The socket file is named through our descriptor, so that it is the one that was judged.
  Fd file;
  if (family == AF_UNIX && address.is_path()) {
    file = TRY(judge_path(call, address.text()));
    address = Address::of_path(path_of_fd(file.get()));
  } else if (family == AF_UNIX && address.is_abstract() && context_.plan.broker_sockets) {
    if (!context_.plan.network_namespace && !context_.endpoints.has(key_of(socket, address))) {
      bounds_.log().note(Denial::Kind::socket, "connect", address.text());
      return error(ECONNREFUSED);
    }
  } else if (family == AF_INET || family == AF_INET6) {
    address = TRY(judge_ip(socket, address));
  }
  if (!context_.plan.broker_sockets) return proceed();
  // Even a non-blocking socket, since the caller can change that while we are in the call.
  return call.wait_as_caller([&] { return relay(::connect(socket, &address.any, address.size)); });
}

CallResult SocketCalls::connect(TrappedCall& call) {
  const bool ours_to_make = context_.plan.broker_sockets;
  const auto address = read_address(call, call.wide(1), call.arg(2));
  const auto socket = address ? store_.get(call, call.arg(0)) : Failure(address.error());
  if (!socket && socket.error().error_number == EISCONN)
    return error(SocketStore::second_connect_error(call, call.arg(0)));
  if (!socket) return ours_to_make ? Failure(socket.error()) : proceed();
  const int fd = socket->get();
  const int type = option_of(fd, SO_TYPE);
  if (type < 0) return error(ENOTSOCK);
  if (udp_.has(fd)) return udp_.connect(call, fd, *address);
  // A listener that is shut down and connected would keep its entry.
  if (context_.plan.broker_network && is_ip_socket(fd)) {
    if (option_of(fd, SO_ACCEPTCONN) > 0) return error(EISCONN);
    context_.endpoints.note_hangups();
  }

  std::optional<CallResult> by_proxy = connect_to_proxy(call, fd, *address);
  CallResult answer = by_proxy ? std::move(*by_proxy) : connect_checked(call, fd, *address);
  if (!by_proxy && !ours_to_make) return proceed(type != SOCK_DGRAM && (::fcntl(fd, F_GETFL) & O_NONBLOCK) == 0);
  const bool has_one_peer = type == SOCK_STREAM || type == SOCK_SEQPACKET;
  if (has_one_peer && (answer || answer.error().error_number == EINPROGRESS)) store_.drop(fd);
  return answer;
}

}  // namespace beneath::broker
