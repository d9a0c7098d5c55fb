#include "sandbox-helper/broker/udp_sockets.hpp"

#include <array>

#include "common/net/name_files.hpp"
#include "common/net/sockets.hpp"
#include "common/net/switchboard.hpp"
#include "sandbox-helper/broker/direct_calls.hpp"
#include "sandbox-helper/broker/socket_options.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath::broker {
namespace {

Result<> tie_to_loopback(int socket) {
  return checked(set_option(socket, SO_BINDTOIFINDEX, net::kLoopbackDevice), "SO_BINDTOIFINDEX");
}

Result<Fd> loopback_socket(int family, int type = SOCK_DGRAM | SOCK_NONBLOCK) {
  Fd socket = TRY(checked_fd(::socket(family, type | SOCK_CLOEXEC, 0), "socket"));
  TRY(tie_to_loopback(socket.get()));
  return socket;
}

// This fails, as the socket has no peer, but it takes effect, and for good.
void mute(int socket) { ::shutdown(socket, SHUT_WR); }

// No manual promises that, so it is tried on a socket that sends to itself.
bool muting_works() {
  const auto trial = loopback_socket(AF_INET);
  const Address any_port = Address::loopback(AF_INET, 0);
  if (!trial || ::bind(trial->get(), &any_port.any, any_port.size) != 0) return false;
  mute(trial->get());
  const Address self = Address::of_socket(trial->get());
  return ::sendto(trial->get(), "", 0, MSG_NOSIGNAL, &self.any, self.size) < 0 && errno == EPIPE;
}

// The kernel forgets the device along with the peer.
Result<> disconnect(int socket) {
  const sockaddr nowhere{AF_UNSPEC};
  TRY(checked(::connect(socket, &nowhere, sizeof nowhere), "connect"));
  return tie_to_loopback(socket);
}

std::string key_of_socket(std::uint64_t inode) { return cat("udp socket ", inode); }

bool takes_both_families(int socket, const Address& address) {
  return address.is_wildcard() && !address.host().is_v4() && option_of(socket, IPV6_V6ONLY, IPPROTO_IPV6) == 0;
}

// Changes a socket's options for a moment.
class OptionsSet {
 public:
  OptionsSet(int socket, int reuse_address, int reuse_port)
      : socket_(socket), reuse_address_(option_of(socket, SO_REUSEADDR)), reuse_port_(option_of(socket, SO_REUSEPORT)) {
    set(reuse_address, reuse_port);
  }
  OptionsSet(OptionsSet&&) = delete;
  ~OptionsSet() { set(reuse_address_, reuse_port_); }

 private:
  void set(int reuse_address, int reuse_port) const {
    set_option(socket_, SO_REUSEADDR, reuse_address);
    set_option(socket_, SO_REUSEPORT, reuse_port);
  }
  int socket_, reuse_address_, reuse_port_;
};

}  // namespace

Result<Fd> UdpSockets::make(int family, int type) {
  Fd socket = TRY(loopback_socket(family, type));
  static const bool can_mute = muting_works();
  if (!can_mute) return error(EACCES);
  mute(socket.get());
  const std::lock_guard lock(mutex_);
  remember(socket.get());
  return socket;
}

UdpSockets::Record& UdpSockets::remember(int socket) {
  if (records_.size() >= collect_at_) collect();
  const std::uint64_t inode = inode_of(socket);
  context_.endpoints.add(socket, key_of_socket(inode));
  return records_[inode] = {};
}

bool UdpSockets::empty() {
  const std::lock_guard lock(mutex_);
  return records_.empty();
}

bool UdpSockets::has(int socket) {
  const std::lock_guard lock(mutex_);
  return !records_.empty() && option_of(socket, SO_PROTOCOL) == IPPROTO_UDP && records_.contains(inode_of(socket));
}

UdpSockets::NameServers UdpSockets::name_servers_of(int socket) {
  const std::lock_guard lock(mutex_);
  const auto record = records_.find(inode_of(socket));
  return record != records_.end() ? record->second.name_servers : NameServers();
}

void UdpSockets::collect() {
  store_.collect();
  std::erase_if(records_, [&](const auto& record) { return !context_.endpoints.has(key_of_socket(record.first)); });
  collect_at_ = 2 * records_.size() + 32;
}

Result<std::shared_ptr<Fd>> UdpSockets::voice_at(int socket, const Address& address) {
  Fd voice = TRY(loopback_socket(option_of(socket, SO_DOMAIN)));
  set_option(voice.get(), IPV6_V6ONLY, option_of(socket, IPV6_V6ONLY, IPPROTO_IPV6), IPPROTO_IPV6);
  set_option(voice.get(), SO_RCVBUF, 0);
  CallResult bound = relay(::bind(voice.get(), &address.any, address.size));
  if (!bound && bound.error().error_number == EADDRINUSE) {
    // Our copy of a socket that has been closed would make it seem open.
    store_.collect();
    for (const auto& [inode, record] : records_) {
      const bool is_there = record.voice && Address::of_socket(record.voice->get()).text() == address.text();
      if (is_there && context_.endpoints.has(key_of_socket(inode))) return record.voice;
    }
    // The voice of a socket that has been closed may be what holds it. Finding those takes a look at every socket.
    collect();
    bound = relay(::bind(voice.get(), &address.any, address.size));
  }
  TRY(bound);
  const Address at = Address::of_socket(voice.get());
  context_.endpoints.add(voice.get(),
                         takes_both_families(voice.get(), at) ? cat("udp *:", at.port()) : "udp " + at.text());
  return std::make_shared<Fd>(std::move(voice));
}

CallResult UdpSockets::bind(TrappedCall& call, int socket, const Address& address) {
  const std::lock_guard lock(mutex_);
  return bind_with_voice(call, socket, address);
}

CallResult UdpSockets::bind_with_voice(TrappedCall& call, int socket, const Address& address) {
  if (Address::of_socket(socket).port() != 0 || !address.is_ip()) return error(EINVAL);
  if (!address.is_wildcard() && !address.is_loopback()) return error(EADDRNOTAVAIL);
  // A container's runtime leads this port to a resolver, whoever has bound it.
  if (address.port() == net::kNamePort) return error(EACCES);
  std::shared_ptr<Fd> voice = TRY(voice_at(socket, address));
  const Address at = Address::of_socket(voice->get());
  // Of two sockets at one address the later receives. Beside another of the run's, the caller's own options decide.
  const bool first = voice.use_count() == 1;
  const OptionsSet makes_room(voice->get(), 1, first ? 0 : 1);
  std::optional<OptionsSet> joins;
  if (first) joins.emplace(socket, 1, 0);
  TRY(call.as_caller([&] { return relay(::bind(socket, &at.any, at.size)); }));
  records_[inode_of(socket)].voice = std::move(voice);
  return Reply{};
}

Result<UdpSockets::Record*> UdpSockets::bound_record(TrappedCall& call, int socket) {
  const std::uint64_t inode = inode_of(socket);
  if (!records_[inode].voice) {
    // A send that failed may have given it a port, which it has no lasting claim to.
    if (Address::of_socket(socket).port() != 0) TRY(disconnect(socket));
    TRY(bind_with_voice(call, socket, Address::of_socket(socket)));
  }
  return &records_[inode];
}

Result<> UdpSockets::require_loopback(const Address& address) {
  if (!address.is_ip())
    return error(address.family() == AF_INET || address.family() == AF_INET6 ? EINVAL : EAFNOSUPPORT);
  if (address.port() == net::kNamePort) log_.note(Denial::Kind::address, "connect", address.text());
  return address.is_loopback() ? Result<>() : error(ENETUNREACH);
}

CallResult UdpSockets::connect(TrappedCall& call, int socket, const Address& given) {
  if (given.size >= sizeof given.any.sa_family && given.family() == AF_UNSPEC) {
    TRY(disconnect(socket));
    return Reply{};
  }
  const Address address = given.without_wildcard();
  if (is_name_server(context_.ways_out, address)) {
    Fd successor = TRY(swap_for_name_socket(context_.ways_out, call, socket));
    const std::lock_guard lock(mutex_);
    // What arrives on it comes from no address.
    remember(successor.get()).name_servers[Address().text()] = address;
    store_.drop(socket);
    store_.keep(std::move(successor));
    return Reply{};
  }
  TRY(require_loopback(address));
  const std::lock_guard lock(mutex_);
  TRY(bound_record(call, socket));
  return call.as_caller([&] { return relay(::connect(socket, &address.any, address.size)); });
}

bool UdpSockets::is_ours(const Address& address) const {
  return std::ranges::any_of(
      std::array{address.text(), cat(address.host().is_v4() ? "0.0.0.0:" : "[::]:", address.port()),
                 cat("*:", address.port())},
      [&](const std::string& key) { return context_.endpoints.has("udp " + key); });
}

CallResult UdpSockets::send(TrappedCall& call, int socket, const Address& given, std::string_view bytes) {
  const Address address = given.without_wildcard();
  const bool is_query = is_name_server(context_.ways_out, address);
  if (!is_query) TRY(require_loopback(address));
  const std::lock_guard lock(mutex_);
  Record& record = *TRY(bound_record(call, socket));
  if (is_query) TRY(ask_proxy(record, address, bytes));
  // The host's sockets do not exist for the run, and a datagram that nobody takes is lost without a word.
  if (is_query || !is_ours(address)) return relay(static_cast<long>(bytes.size()));
  return call.as_caller(
      [&] { return relay(::sendto(record.voice->get(), bytes.data(), bytes.size(), 0, &address.any, address.size)); });
}

Result<> UdpSockets::ask_proxy(Record& record, const Address& server, std::string_view query) const {
  Fd& answerer = record.answerers[server.text()];
  if (!answerer) {
    const Address bound = Address::of_socket(record.voice->get());
    const Address asker =
        takes_both_families(record.voice->get(), bound) ? bound.as_ipv4_loopback() : bound.without_wildcard();
    Fd socket = TRY(loopback_socket(asker.family()));
    TRY(checked(::connect(socket.get(), &asker.any, asker.size), "connect"));
    record.name_servers[Address::of_socket(socket.get()).text()] = server;
    answerer = std::move(socket);
  }
  const net::DirectCall request{.kind = net::DirectCall::Kind::name_query,
                                .query = std::string(query.substr(0, net::kLongestQuery))};
  // Like any datagram, it may be lost.
  (void)net::place_call(context_.ways_out.proxy, wire::encode(request), std::array{answerer.get()});
  return {};
}

}  // namespace beneath::broker
