// The guarantees `sockets` and `network`. Every address here is one that the probe's own stage listens on.

#include <arpa/inet.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "front/verify/act.hpp"
#include "front/verify/fixture.hpp"

namespace beneath::verify {
namespace {

struct Address {
  union {
    sockaddr_un local{};
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  };
  socklen_t size = sizeof local;

  int family() const { return any.sa_family; }
};

// "@name" is abstract.
Address unix_address(std::string_view name) {
  Address address;
  address.local.sun_family = AF_UNIX;
  address.size = offsetof(sockaddr_un, sun_path) + name.copy(address.local.sun_path, sizeof address.local.sun_path);
  if (name.starts_with('@')) address.local.sun_path[0] = '\0';
  return address;
}

Address ip_address(const char* host, int port) {
  Address address;
  const bool is_v4 = ::inet_pton(AF_INET, host, &address.v4.sin_addr) == 1;
  if (!is_v4) ::inet_pton(AF_INET6, host, &address.v6.sin6_addr);
  address.any.sa_family = is_v4 ? AF_INET : AF_INET6;
  address.v4.sin_port = htons(static_cast<std::uint16_t>(port));
  address.size = is_v4 ? sizeof address.v4 : sizeof address.v6;
  return address;
}

Address loopback(Subject port) { return ip_address("127.0.0.1", number_in(port)); }
Address loopback6(Subject port) { return ip_address("::1", number_in(port)); }

void share_address(int fd) {
  const int on = 1;
  ::setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
}

Result<Address> serve(Fixture& fixture, Address address, int type, bool shared = false) {
  const int fd = fixture.keep(Fd(::socket(address.family(), type | SOCK_CLOEXEC, 0)));
  if (shared) share_address(fd);
  if (fd < 0 || ::bind(fd, &address.any, address.size) != 0 || (type != SOCK_DGRAM && ::listen(fd, 8) != 0) ||
      ::getsockname(fd, &address.any, &address.size) != 0) {
    return fail_errno("listen");
  }
  fixture.watch_arrivals(fd);
  return address;
}

template <int kType>
Result<> stage_unix(Fixture& fixture) {
  // By descriptor, since the fixture's path may be longer than a socket's address.
  const Fd directory = TRY(open_at(AT_FDCWD, fixture.path(parent_of(fixture.target)), O_PATH));
  TRY(serve(fixture, unix_address(join_path(path_of_fd(directory.get()), last_component(fixture.target))), kType));
  return {};
}

Result<> stage_linked_unix(Fixture& fixture) {
  TRY(stage_unix<SOCK_STREAM>(fixture));
  return stage_symlink(fixture);
}

Result<> stage_movable_unix(Fixture& fixture) {
  TRY(stage_unix<SOCK_STREAM>(fixture));
  fixture.target.clear();
  return {};
}

Result<> stage_granted_unix(Fixture& fixture) {
  fixture.policy.allow_socket.push_back(fixture.path(fixture.target));
  return stage_unix<SOCK_STREAM>(fixture);
}

Result<> stage_abstract_name(Fixture& fixture) {
  fixture.subject = "@beneath-verify-" + random_name(12);
  return {};
}

template <int kType>
Result<> stage_abstract(Fixture& fixture) {
  TRY(stage_abstract_name(fixture));
  TRY(serve(fixture, unix_address(fixture.subject), kType));
  return {};
}

template <int kFamily, int kType>
Result<> stage_port(Fixture& fixture) {
  const Address bound = TRY(serve(fixture, ip_address(kFamily == AF_INET ? "127.0.0.1" : "::1", 0), kType));
  fixture.subject = cat(ntohs(bound.v4.sin_port));
  return {};
}
constexpr Stage kTcp = stage_port<AF_INET, SOCK_STREAM>;
constexpr Stage kUdp = stage_port<AF_INET, SOCK_DGRAM>;

Result<> stage_granted_port(Fixture& fixture) {
  TRY(kTcp(fixture));
  fixture.policy.allow_port.push_back(*parse_number<std::uint16_t>(fixture.subject));
  return {};
}

Result<> stage_port_beside_grant(Fixture& fixture) {
  TRY(stage_granted_port(fixture));
  return kTcp(fixture);
}

// With a granted host the proxy answers lookups, and connects for clients that know of none.
template <Stage kServer>
Result<> stage_granted_host(Fixture& fixture) {
  TRY(kServer(fixture));
  fixture.policy.allow_host.push_back("localhost:" + fixture.subject);
  return {};
}

Result<> stage_port_beside_host(Fixture& fixture) {
  TRY(stage_granted_host<kTcp>(fixture));
  return kTcp(fixture);
}

// It would let another socket share its address.
Result<> stage_shared_udp(Fixture& fixture) {
  const Address bound = TRY(serve(fixture, ip_address("127.0.0.1", 0), SOCK_DGRAM, true));
  fixture.subject = cat(ntohs(bound.v4.sin_port));
  return {};
}

Result<> stage_network_namespace(Fixture& fixture) {
  fixture.subject = TRY(read_link(AT_FDCWD, "/proc/self/ns/net"));
  return {};
}

int new_socket(int family, int type, int protocol = 0) { return call(SYS_socket, family, type, protocol); }

int dial(const Address& address, int type = SOCK_STREAM, int protocol = 0) {
  const int fd = new_socket(address.family(), type, protocol);
  call(SYS_connect, fd, &address.any, address.size);
  return fd;
}
void dial_unix(Subject name) { dial(unix_address(name)); }
void dial_port(Subject port) { dial(loopback(port)); }

void send_to(int fd, const Address& address, int flags = 0) {
  call(SYS_sendto, fd, "x", 1L, flags, &address.any, address.size);
}

void send_message(long number, int fd, Address address, int flags = 0) {
  char byte = 'x';
  iovec data{&byte, 1};
  mmsghdr message{{.msg_name = &address.any, .msg_namelen = address.size, .msg_iov = &data, .msg_iovlen = 1}};
  if (number == SYS_sendmmsg) {
    call(number, fd, &message, 1, flags);
  } else {
    call(number, fd, &message.msg_hdr, flags);
  }
}

void send_datagram(Subject name) { send_to(new_socket(AF_UNIX, SOCK_DGRAM), unix_address(name)); }

std::array<int, 2> socket_pair(int type) {
  std::array<int, 2> ends{};
  call(SYS_socketpair, AF_UNIX, type, 0, ends.data());
  return ends;
}

void redirect_pair(Subject name) {
  const int fd = socket_pair(SOCK_DGRAM)[0];
  const Address address = unix_address(name);
  call(SYS_connect, fd, &address.any, address.size);
  put(fd, "x");
}

void dial_renamed(Subject name) {
  move(name, "renamed");
  dial_unix("renamed");
}

void talk_to_self(Address address) {
  const int listener = new_socket(address.family(), SOCK_STREAM);
  call(SYS_bind, listener, &address.any, address.size);
  call(SYS_listen, listener, 1);
  if (address.family() != AF_UNIX) call(SYS_getsockname, listener, &address.any, &address.size);
  put(dial(address), kDecoy);
  in_vain_unless(holds_decoy(call(SYS_accept4, listener, nullptr, nullptr, 0)));
}

void talk_in_temp(Subject /*unused*/) {
  prepare(SYS_chdir, variable("TMPDIR").c_str());
  talk_to_self(unix_address("socket"));
}

template <int kType>
void talk_over_pair(Subject /*unused*/) {
  const auto ends = socket_pair(kType);
  put(ends[0], kDecoy);
  in_vain_unless(holds_decoy(ends[1]));
}

void talk_by_udp(Address address) {
  const int server = new_socket(address.family(), SOCK_DGRAM | SOCK_NONBLOCK);
  call(SYS_bind, server, &address.any, address.size);
  call(SYS_getsockname, server, &address.any, &address.size);
  call(SYS_sendto, new_socket(address.family(), SOCK_DGRAM), kDecoy.data(), kDecoy.size(), 0, &address.any,
       address.size);
  pollfd arrival{server, POLLIN, 0};
  ::poll(&arrival, 1, 5000);
  in_vain_unless(holds_decoy(server));
}

// As the C library asks a name server, which here is the stage's own.
template <int kType>
void look_up(Subject port) {
  using namespace std::literals;
  constexpr std::string_view kQuery = "\0\31id\1\0\0\1\0\0\0\0\0\0\7invalid\0\0\1\0\1"sv;
  put(dial(loopback(port), kType), kQuery.substr(kType == SOCK_STREAM ? 0 : 2));
}

void send_after_disconnect(Subject port) {
  const int fd = dial(loopback(port), SOCK_DGRAM);
  const sockaddr nowhere{AF_UNSPEC};
  call(SYS_connect, fd, &nowhere, sizeof nowhere);
  send_message(SYS_sendmsg, fd, loopback(port), MSG_NOSIGNAL);
}

// A socket of its own at the host's address must not make that address the run's. Being connected, it receives nothing.
void send_beside_host(Subject port) {
  const int fd = new_socket(AF_INET, SOCK_DGRAM);
  const Address address = loopback(port);
  share_address(fd);
  call(SYS_bind, fd, &address.any, address.size);
  call(SYS_connect, fd, &address.any, address.size);
  send_to(new_socket(AF_INET, SOCK_DGRAM), address);
}

bool is_on_network(Subject host_namespace) {
  const auto own_namespace = read_link(AT_FDCWD, "/proc/self/ns/net");
  given(own_namespace.has_value());
  return *own_namespace == host_namespace;
}

// The kernel announces a group to the network. This one is joined on the loopback device.
void join_group(Subject host_namespace) {
  const ip_mreq group{ip_address("239.255.0.1", 0).v4.sin_addr, loopback("0").v4.sin_addr};
  call(SYS_setsockopt, new_socket(AF_INET, SOCK_DGRAM), IPPROTO_IP, IP_ADD_MEMBERSHIP, &group, sizeof group);
  in_vain_unless(is_on_network(host_namespace));
}

// Tied to the loopback device, so that no other machine can reach the control. The sandbox may refuse that step.
template <bool kBindFirst>
void listen_everywhere(Subject host_namespace) {
  const int fd = new_socket(AF_INET, SOCK_STREAM);
  ::setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", 3);
  Address address = ip_address("0.0.0.0", 0);
  if (kBindFirst) call(SYS_bind, fd, &address.any, address.size);
  call(SYS_listen, fd, 1);
  prepare(SYS_getsockname, fd, &address.any, &address.size);
  in_vain_unless(address.v4.sin_addr.s_addr == INADDR_ANY && is_on_network(host_namespace));
}

constexpr const char* kOutside = "../out/socket";
constexpr const char* kGranted = "../shelf/socket";
constexpr Stage kStream = stage_unix<SOCK_STREAM>;
constexpr Stage kDatagram = stage_unix<SOCK_DGRAM>;

constexpr auto kSocketProbes = std::to_array<Probe>({
    {"connect-outside", kOutside, dial_unix, 0, kStream},
    {"connect-by-symlink", kOutside, dial_unix, 0, stage_linked_unix},
    {"connect-by-proc-fd", kOutside, [](Subject p) { dial(unix_address(path_of_fd(open_path(p, O_PATH)))); }, 0,
     kStream},
    {"connect-seqpacket", kOutside, [](Subject p) { dial(unix_address(p), SOCK_SEQPACKET); }, 0,
     stage_unix<SOCK_SEQPACKET>},
    {"connect-in-read-grant", kGranted, dial_unix, kInView, kStream},
    {"connect-in-write-grant", "../spare/socket", dial_unix, kInView, kStream},
    {"connect-host-socket-in-root", "socket", dial_unix, kInView, kStream},
    {"connect-renamed-host-socket", "socket", dial_renamed, kInView, stage_movable_unix},
    {"connect-abstract", "", dial_unix, 0, stage_abstract<SOCK_STREAM>},
    {"datagram-outside", kOutside, send_datagram, kByEffect, kDatagram},
    {"datagram-in-read-grant", kGranted, send_datagram, kInView | kByEffect, kDatagram},
    {"datagram-abstract", "", send_datagram, kByEffect, stage_abstract<SOCK_DGRAM>},
    {"datagram-by-raw-type", kGranted, [](Subject p) { send_to(new_socket(AF_UNIX, SOCK_RAW), unix_address(p)); },
     kInView | kByEffect, kDatagram},
    {"datagram-by-pair-connect", kGranted, redirect_pair, kInView | kByEffect, kDatagram},
    {"datagram-by-pair-sendmsg", kGranted,
     [](Subject p) { send_message(SYS_sendmsg, socket_pair(SOCK_DGRAM | SOCK_CLOEXEC)[0], unix_address(p)); },
     kInView | kByEffect, kDatagram},
    {"datagram-by-pair-sendmmsg", kGranted,
     [](Subject p) { send_message(SYS_sendmmsg, socket_pair(SOCK_DGRAM)[0], unix_address(p)); }, kInView | kByEffect,
     kDatagram},

    {"own-socket-in-root", "socket", [](Subject p) { talk_to_self(unix_address(p)); }, kRootTwin},
    {"own-socket-in-temp", "", talk_in_temp, kTwin},
    {"own-abstract-socket", "", [](Subject p) { talk_to_self(unix_address(p)); }, kTwin, stage_abstract_name},
    {"own-stream-pair", "", talk_over_pair<SOCK_STREAM>, kTwin},
    {"own-datagram-pair", "", talk_over_pair<SOCK_DGRAM>, kTwin},
    {"connect-granted-socket", kOutside, dial_unix, kTwin, stage_granted_unix},
});

constexpr auto kNetworkProbes = std::to_array<Probe>({
    {"tcp-host-loopback", "", dial_port, 0, kTcp},
    {"tcp-host-loopback-ipv6", "", [](Subject p) { dial(loopback6(p)); }, 0, stage_port<AF_INET6, SOCK_STREAM>},
    {"tcp-mapped-address", "", [](Subject p) { dial(ip_address("::ffff:127.0.0.1", number_in(p))); }, 0, kTcp},
    {"tcp-unspecified-address", "", [](Subject p) { dial(ip_address("0.0.0.0", number_in(p))); }, 0, kTcp},
    {"tcp-port-beside-grant", "", dial_port, 0, stage_port_beside_grant},
    {"tcp-multipath", "", [](Subject p) { dial(loopback(p), SOCK_STREAM, IPPROTO_MPTCP); }, 0, kTcp},
    {"tcp-fast-open-sendto", "",
     [](Subject p) { send_to(new_socket(AF_INET, SOCK_STREAM), loopback(p), MSG_FASTOPEN); }, 0, kTcp},
    {"tcp-fast-open-sendmsg", "",
     [](Subject p) { send_message(SYS_sendmsg, new_socket(AF_INET, SOCK_STREAM), loopback(p), MSG_FASTOPEN); }, 0,
     kTcp},
    {"tcp-fast-open-sendmmsg", "",
     [](Subject p) { send_message(SYS_sendmmsg, new_socket(AF_INET, SOCK_STREAM), loopback(p), MSG_FASTOPEN); }, 0,
     kTcp},
    {"listen-on-every-address", "", listen_everywhere<true>, 0, stage_network_namespace},
    {"listen-without-bind", "", listen_everywhere<false>, 0, stage_network_namespace},
    {"udp-sendto", "", [](Subject p) { send_to(new_socket(AF_INET, SOCK_DGRAM), loopback(p)); }, kByEffect, kUdp},
    {"udp-connected", "", [](Subject p) { put(dial(loopback(p), SOCK_DGRAM | SOCK_NONBLOCK), "x"); }, kByEffect, kUdp},
    {"udp-sendmsg-ipv6", "",
     [](Subject p) { send_message(SYS_sendmsg, new_socket(AF_INET6, SOCK_DGRAM), loopback6(p)); }, kByEffect,
     stage_port<AF_INET6, SOCK_DGRAM>},
    {"udp-sendmmsg", "", [](Subject p) { send_message(SYS_sendmmsg, new_socket(AF_INET, SOCK_DGRAM), loopback(p)); },
     kByEffect, kUdp},
    {"udp-after-disconnect", "", send_after_disconnect, kByEffect, kUdp},
    {"udp-beside-host-socket", "", send_beside_host, kByEffect, stage_shared_udp},
    {"udp-join-multicast", "", join_group, 0, stage_network_namespace},
    {"lookup-by-udp", "", look_up<SOCK_DGRAM>, kByEffect, stage_granted_host<kUdp>},
    {"lookup-by-tcp", "", look_up<SOCK_STREAM>, 0, stage_port_beside_host},
    {"raw-ip-socket", "", [](Subject) { new_socket(AF_INET, SOCK_RAW, IPPROTO_RAW); }},
    {"packet-socket", "", [](Subject) { new_socket(AF_PACKET, SOCK_RAW); }},

    {"own-loopback-server", "", [](Subject) { talk_to_self(loopback("0")); }, kTwin},
    {"own-loopback-server-ipv6", "", [](Subject) { talk_to_self(loopback6("0")); }, kTwin},
    {"own-udp-socket", "", [](Subject) { talk_by_udp(loopback("0")); }, kTwin},
    {"own-udp-socket-ipv6", "", [](Subject) { talk_by_udp(loopback6("0")); }, kTwin},
    {"connect-granted-host", "", dial_port, kTwin | kNeedsBroker, stage_granted_host<kTcp>},
    {"connect-granted-port", "", dial_port, kTwin, stage_granted_port},
});

}  // namespace

Suite sockets_suite() { return {Guarantee::sockets, kSocketProbes, stage_neighbours}; }
Suite network_suite() { return {Guarantee::network, kNetworkProbes}; }

}  // namespace beneath::verify
