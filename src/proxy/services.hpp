#pragma once

#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "common/net/proxy_protocol.hpp"
#include "proxy/name_service.hpp"

namespace beneath::net {

// What the services take from the process that they run in.
struct Surroundings {
  Resolver lookup;
  std::function<void(Denial)> on_denial;  // Called from any thread.
  std::function<bool()> retires;          // Asked before work is taken on. After a yes, no more is.
};

// Serves what arrives at the entrances, each connection on a thread of its own. SIGPIPE must be blocked.
class Services {
 public:
  static Result<std::unique_ptr<Services>> make(const ProxySetup& setup, std::vector<Entrance> entrances,
                                                Surroundings surroundings);

  // Also returns once it has retired and its last connection has ended.
  void run_until_readable(int closing);

 private:
  using Task = std::function<void()>;
  struct Worker;

  Services(Proxy proxy, std::vector<Entrance> entrances, std::function<bool()> retires);
  Result<Task> take_from(const Entrance& entrance);
  Task take_query(const Fd& socket);
  bool start(const Entrance& entrance, std::list<Worker>& workers);
  void serve_connection(const Entrance& entrance, Stream client) const;

  Proxy proxy_;
  NameService names_;
  std::vector<Entrance> entrances_;
  std::function<bool()> retires_;
  std::size_t limit_;
  Event stop_;
  Event worker_ended_;
};

}  // namespace beneath::net
