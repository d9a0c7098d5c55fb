#pragma once

#include <optional>
#include <span>

#include "sandbox-helper/broker/udp_sockets.hpp"

namespace beneath::broker {

// The sends and receives that can carry an address. They are served for the sockets of UdpSockets. All others go on,
// which is safe whatever the descriptor has become by then: a UDP socket is mute, and no other kind heeds the address.
class MessageCalls {
 public:
  MessageCalls(UdpSockets& sockets, SocketStore& store) : sockets_(sockets), store_(store) {}

  CallResult sendto(TrappedCall& call);
  CallResult sendmsg(TrappedCall& call);
  CallResult sendmmsg(TrappedCall& call);
  // A resolver takes an answer only if it seems to come from the name server that it asked.
  CallResult recvfrom(TrappedCall& call);
  CallResult recvmsg(TrappedCall& call);
  // And c-ares gives up on a socket that has no IP address.
  CallResult getsockname(TrappedCall& call);

 private:
  struct Buffers;

  // The call's socket, or nothing if it is to go on.
  Fd sender(TrappedCall& call);
  Fd asker(TrappedCall& call);
  CallResult send(TrappedCall& call, int socket, const msghdr& message, std::span<const iovec> parts, int flags);
  CallResult send_message(TrappedCall& call, int socket, std::uint64_t header, int flags);
  CallResult receive(TrappedCall& call, int socket, const Buffers& buffers, int flags);

  UdpSockets& sockets_;
  SocketStore& store_;
};

}  // namespace beneath::broker
