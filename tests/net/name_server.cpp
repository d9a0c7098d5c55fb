#include "tests/net/name_server.hpp"

#include "common/net/sockets.hpp"
#include "proxy/dns.hpp"
#include "tests/support/process.hpp"

namespace beneath::test {

NameServer::NameServer(const char* address, std::map<std::string, std::string> known)
    : known_(std::move(known)),
      socket_(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)),
      stop_(must(net::Event::make())) {
  const net::SocketAddress at = net::socket_address(net::Address::parse(address).value(), 53);
  if (::bind(socket_.get(), &at.any, sizeof at) != 0) throw std::runtime_error("cannot bind the name server");
  thread_ = std::jthread([this] { serve(); });
}

std::set<std::string> NameServer::take_asked() {
  const std::lock_guard lock(mutex_);
  return std::exchange(asked_, {});
}

void NameServer::serve() {
  for (pollfd ready{socket_.get(), POLLIN, 0}; stop_.await({&ready, 1});) {
    std::string message(512, '\0');
    net::SocketAddress from{.v6 = {}};
    socklen_t size = sizeof from;
    ::recvfrom(socket_.get(), message.data(), message.size(), 0, &from.any, &size);
    const auto query = net::parse_dns_query(message);
    const std::lock_guard lock(mutex_);
    asked_.insert(query ? query->name : "<no query>");
    if (!query) continue;
    const auto entry = known_.find(query->name);
    const bool found = entry != known_.end();
    const std::string answer =
        net::dns_answer(*query, found ? net::DnsStatus::ok : net::DnsStatus::no_such_name,
                        found && query->wants_ipv4 ? net::Address::parse(entry->second) : std::nullopt);
    ::sendto(socket_.get(), answer.data(), answer.size(), 0, &from.any, size);
  }
}

}  // namespace beneath::test
