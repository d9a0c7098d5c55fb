#include "sandbox-helper/broker/message_calls.hpp"

#include <fcntl.h>

#include <climits>
#include <cstddef>

namespace beneath::broker {
namespace {

constexpr std::size_t kLongestDatagram = 0xffff;

std::uint64_t number_of(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }
void* pointer_of(std::uint64_t number) { return reinterpret_cast<void*>(number); }

Result<std::vector<iovec>> read_parts(const TrappedCall& call, const msghdr& message) {
  if (message.msg_iovlen > IOV_MAX) return error(EMSGSIZE);
  std::vector<iovec> parts(message.msg_iovlen);
  if (!parts.empty()) TRY(call.read(number_of(message.msg_iov), parts.data(), parts.size() * sizeof(iovec)));
  return parts;
}

Result<Address> destination_of(const TrappedCall& call, int socket, const msghdr& message) {
  if (message.msg_name != nullptr && message.msg_namelen != 0) {
    return read_address(call, number_of(message.msg_name), message.msg_namelen);
  }
  Address peer;
  peer.size = sizeof peer.storage;
  if (::getpeername(socket, &peer.any, &peer.size) != 0) return error(EDESTADDRREQ);
  return peer;
}

Result<> write_address(const TrappedCall& call, const Address& address, std::uint64_t at, std::uint64_t size_at) {
  const auto room = TRY(call.read<socklen_t>(size_at));
  TRY(call.write(at, &address.storage, std::min(room, address.size)));
  return call.write(size_at, &address.size, sizeof address.size);
}

CallResult go_on(TrappedCall& call, int flags) {
  // Only the tracer cares whether it may wait.
  const bool asks = (flags & MSG_DONTWAIT) == 0 && call.tracer().follows(call.tid());
  return proceed(asks && (call.flags_of(call.arg(0)).value_or(O_NONBLOCK) & O_NONBLOCK) == 0);
}

}  // namespace

// Where the results of a receive go, in the caller's memory.
struct MessageCalls::Buffers {
  std::vector<iovec> parts;
  std::uint64_t name = 0;
  std::uint64_t name_size = 0;
  std::uint64_t header = 0;  // Of recvmsg.
};

Fd MessageCalls::sender(TrappedCall& call) {
  Fd socket = sockets_.empty() ? Fd() : store_.get(call, call.arg(0)).value_or(Fd());
  return socket && sockets_.has(socket.get()) ? std::move(socket) : Fd();
}

Fd MessageCalls::asker(TrappedCall& call) {
  Fd socket = sockets_.empty() ? Fd() : store_.get(call, call.arg(0)).value_or(Fd());
  return socket && !sockets_.name_servers_of(socket.get()).empty() ? std::move(socket) : Fd();
}

CallResult MessageCalls::send(TrappedCall& call, int socket, const msghdr& message, std::span<const iovec> parts,
                              int flags) {
  if (message.msg_controllen != 0 || (flags & (MSG_MORE | MSG_OOB)) != 0) return error(EOPNOTSUPP);
  const Address destination = TRY(destination_of(call, socket, message));
  std::string bytes;
  for (const iovec& part : parts) {
    if (part.iov_len > kLongestDatagram - bytes.size()) return error(EMSGSIZE);
    bytes.resize(bytes.size() + part.iov_len);
    if (part.iov_len > 0) TRY(call.read(number_of(part.iov_base), &bytes[bytes.size() - part.iov_len], part.iov_len));
  }
  return sockets_.send(call, socket, destination, bytes);
}

CallResult MessageCalls::send_message(TrappedCall& call, int socket, std::uint64_t header, int flags) {
  const auto message = TRY(call.read<msghdr>(header));
  const std::vector<iovec> parts = TRY(read_parts(call, message));
  return send(call, socket, message, parts, flags);
}

CallResult MessageCalls::sendto(TrappedCall& call) {
  const Fd socket = sender(call);
  if (!socket) return go_on(call, call.arg(3));
  const iovec part{pointer_of(call.wide(1)), call.wide(2)};
  const msghdr message{pointer_of(call.wide(4)), static_cast<socklen_t>(call.arg(5))};
  return send(call, socket.get(), message, {&part, 1}, call.arg(3));
}

CallResult MessageCalls::sendmsg(TrappedCall& call) {
  const Fd socket = sender(call);
  return socket ? send_message(call, socket.get(), call.wide(1), call.arg(2)) : go_on(call, call.arg(2));
}

CallResult MessageCalls::sendmmsg(TrappedCall& call) {
  const Fd socket = sender(call);
  if (!socket) return go_on(call, call.arg(3));
  long count = 0;
  for (; count < std::min<long>(static_cast<unsigned>(call.arg(2)), IOV_MAX); ++count) {
    const std::uint64_t entry = call.wide(1) + count * sizeof(mmsghdr);
    CallResult sent = send_message(call, socket.get(), entry, call.arg(3));
    if (!sent) return count == 0 ? std::move(sent) : relay(count);
    const auto length = static_cast<unsigned>(sent->value);
    TRY(call.write(entry + offsetof(mmsghdr, msg_len), &length, sizeof length));
  }
  return relay(count);
}

CallResult MessageCalls::receive(TrappedCall& call, int socket, const Buffers& buffers, int flags) {
  std::string bytes(kLongestDatagram, '\0');
  Address source;
  const auto take = [&](int with) {
    source.size = sizeof source.storage;
    return relay(::recvfrom(socket, bytes.data(), bytes.size(), with, &source.any, &source.size));
  };
  CallResult received = take(flags | MSG_DONTWAIT);
  const bool waits = (flags & MSG_DONTWAIT) == 0 && (::fcntl(socket, F_GETFL) & O_NONBLOCK) == 0;
  if (waits && !received && received.error().error_number == EAGAIN)
    received = call.wait_as_caller([&] { return take(flags); });
  const auto size = static_cast<std::size_t>(TRY(received).value);

  std::size_t taken = 0;
  for (const iovec& part : buffers.parts) {
    const std::size_t piece = std::min(part.iov_len, size - taken);
    if (piece > 0) TRY(call.write(number_of(part.iov_base), &bytes[taken], piece));
    taken += piece;
  }
  const UdpSockets::NameServers servers = sockets_.name_servers_of(socket);
  if (const auto server = servers.find(source.text()); server != servers.end()) source = server->second;
  TRY(write_address(call, source, buffers.name, buffers.name_size));
  if (buffers.header != 0) {
    const std::size_t no_control = 0;
    const int notes = taken < size ? MSG_TRUNC : 0;
    TRY(call.write(buffers.header + offsetof(msghdr, msg_controllen), &no_control, sizeof no_control));
    TRY(call.write(buffers.header + offsetof(msghdr, msg_flags), &notes, sizeof notes));
  }
  return relay(static_cast<long>((flags & MSG_TRUNC) != 0 ? size : taken));
}

CallResult MessageCalls::recvfrom(TrappedCall& call) {
  const Fd socket = asker(call);
  if (!socket) return go_on(call, call.arg(3));
  return receive(call, socket.get(), {{{pointer_of(call.wide(1)), call.wide(2)}}, call.wide(4), call.wide(5)},
                 call.arg(3));
}

CallResult MessageCalls::recvmsg(TrappedCall& call) {
  const Fd socket = asker(call);
  const std::uint64_t header = call.wide(1);
  const auto message = socket ? TRY(call.read<msghdr>(header)) : msghdr{};
  if (message.msg_name == nullptr) return go_on(call, call.arg(2));
  std::vector<iovec> parts = TRY(read_parts(call, message));
  return receive(call, socket.get(),
                 {std::move(parts), number_of(message.msg_name), header + offsetof(msghdr, msg_namelen), header},
                 call.arg(2));
}

CallResult MessageCalls::getsockname(TrappedCall& call) {
  const Fd socket = asker(call);
  if (!socket || sockets_.has(socket.get())) return proceed();
  const int family = sockets_.name_servers_of(socket.get()).begin()->second.family();
  TRY(write_address(call, Address::loopback(family, 0), call.wide(1), call.wide(2)));
  return Reply{};
}

}  // namespace beneath::broker
