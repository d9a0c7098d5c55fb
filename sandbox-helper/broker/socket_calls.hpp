#pragma once

#include "sandbox-helper/broker/background.hpp"
#include "sandbox-helper/broker/name_calls.hpp"
#include "sandbox-helper/broker/socket_address.hpp"
#include "sandbox-helper/broker/socket_store.hpp"

namespace beneath::broker {

// Where the plan has the broker hold sockets, it binds, listens and connects itself, and never lets one of those calls
// go on: the descriptor and the address could both be swapped. Elsewhere it only notes what the kernel will refuse.
class SocketCalls {
 public:
  SocketCalls(Gate& gate, NameCalls& names, Background& background)
      : gate_(gate),
        context_(gate.context()),
        names_(names),
        background_(background),
        store_(context_.host.pidfd_getfd) {}

  CallResult socket(TrappedCall& call);
  CallResult socketpair(TrappedCall& call, const Listener& listener);
  CallResult bind(TrappedCall& call);
  CallResult listen(TrappedCall& call);
  CallResult connect(TrappedCall& call);

 private:
  CallResult bind_path(TrappedCall& call, int socket, const Address& address);
  CallResult bind_loopback(int socket, const Address& address);
  CallResult listen_on_loopback(int socket, int backlog);
  CallResult connect_checked(TrappedCall& call);
  Result<Fd> judge_path(TrappedCall& call, const std::string& text);
  Result<Address> judge_ip(int socket, const Address& address);
  bool is_open(const Address& address) const;

  Gate& gate_;
  const Context& context_;
  NameCalls& names_;
  Background& background_;
  SocketStore store_;
};

}  // namespace beneath::broker
