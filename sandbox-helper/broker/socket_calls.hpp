#pragma once

#include <set>

#include "sandbox-helper/broker/commit.hpp"
#include "sandbox-helper/broker/message_calls.hpp"

namespace beneath::broker {

// Where the plan has the broker hold sockets, it binds, listens and connects itself, and never lets one of those calls
// go on: the descriptor and the address could both be swapped. Elsewhere it only notes what the kernel will refuse.
// On every host it makes the connections that lead to a granted host, through the proxy.
class SocketCalls {
 public:
  SocketCalls(const Bounds& bounds, Committer& committer)
      : bounds_(bounds), context_(bounds.context()), committer_(committer), store_(context_.host.pidfd_getfd) {}

  CallResult socket(TrappedCall& call);
  CallResult socketpair(TrappedCall& call);
  CallResult bind(TrappedCall& call);
  CallResult listen(TrappedCall& call);
  CallResult connect(TrappedCall& call);
  MessageCalls& messages() { return messages_; }

 private:
  CallResult bind_path(TrappedCall& call, int socket, const Address& address);
  CallResult bind_loopback(int socket, const Address& address);
  Result<> require_unused(const Address& address);
  CallResult listen_on_loopback(int socket, int backlog);
  CallResult connect_checked(TrappedCall& call, int socket, Address address);
  std::optional<CallResult> connect_to_proxy(TrappedCall& call, int socket, const Address& given);
  Result<Fd> judge_path(TrappedCall& call, const std::string& text);
  Result<Address> judge_ip(int socket, const Address& address);
  bool is_open(const Address& address) const;

  const Bounds& bounds_;
  const Context& context_;
  Committer& committer_;
  std::mutex unused_mutex_;
  std::set<std::string> found_unused_;
  std::mutex working_directory_;  // Our threads have one between them.
  SocketStore store_;
  UdpSockets udp_{context_, bounds_.log(), store_};
  MessageCalls messages_{udp_, store_};
};

}  // namespace beneath::broker
