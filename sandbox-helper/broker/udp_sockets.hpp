#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "sandbox-helper/broker/context.hpp"
#include "sandbox-helper/broker/socket_address.hpp"
#include "sandbox-helper/broker/socket_store.hpp"

namespace beneath::broker {

// UDP on the host's own network. A send can name any address, out of a filter's sight, so a command's socket is mute:
// the kernel fails whatever is sent on it. It hears only the loopback. The broker keeps a second socket at the same
// address, its voice, which sends for it to the run's own sockets and keeps the host from sharing that address.
// Safe for concurrent use.
class UdpSockets {
 public:
  // Name servers, by the address that the proxy's answers in their name really come from.
  using NameServers = std::map<std::string, Address>;

  UdpSockets(const Context& context, DenialLog& log, SocketStore& store)
      : context_(context), log_(log), store_(store) {}

  Result<Fd> make(int family, int type);
  bool empty();
  bool has(int socket);
  // Those that a socket has asked. It may also be one that has taken the place of one of ours.
  NameServers name_servers_of(int socket);

  // These are for a socket that it has.
  CallResult bind(TrappedCall& call, int socket, const Address& address);
  CallResult connect(TrappedCall& call, int socket, const Address& given);
  CallResult send(TrappedCall& call, int socket, const Address& given, std::string_view bytes);

 private:
  struct Record {
    std::shared_ptr<Fd> voice;            // Empty until it is bound. Sockets that share an address share it.
    std::map<std::string, Fd> answerers;  // For each name server that it has asked, the socket for the answers.
    NameServers name_servers;
  };

  Record& remember(int socket);
  void collect();
  Result<std::shared_ptr<Fd>> voice_at(int socket, const Address& address);
  CallResult bind_with_voice(TrappedCall& call, int socket, const Address& address);
  Result<Record*> bound_record(TrappedCall& call, int socket);
  Result<> require_loopback(const Address& address);
  bool is_ours(const Address& address) const;
  Result<> ask_proxy(Record& record, const Address& server, std::string_view query) const;

  const Context& context_;
  DenialLog& log_;
  SocketStore& store_;
  std::mutex mutex_;
  std::map<std::uint64_t, Record> records_;  // By inode.
  std::size_t collect_at_ = 32;
};

}  // namespace beneath::broker
