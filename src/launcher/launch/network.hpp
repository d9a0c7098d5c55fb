#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "common/net/proxy_protocol.hpp"
#include "common/plan/protocol.hpp"

namespace beneath {

// The launcher's side of one sandbox's network grants. It holds the sockets and reads none of them: when something
// arrives and no proxy is running, it starts one. Dropping it ends the proxy and waits for it.
class Network {
 public:
  // `descriptors` came with `ready`. The proxy is found by `helper`, the path of sandbox-helper.
  static Result<std::unique_ptr<Network>> start(const Spec& spec, const Ready& ready, std::vector<Fd> descriptors,
                                                const std::string& helper);
  Network(Network&&) = delete;
  ~Network();

  // Refusals are numbered as they happen; only the latest are kept. Safe from any thread.
  std::uint64_t denial_count();
  std::vector<Denial> denials_since(std::uint64_t count);

 private:
  class ProxyProcess;

  Network();
  void watch();
  bool has_proxy() const;
  void start_proxy();
  void read_reports();
  void turn_away(const std::string& reason);
  void record(Denial denial);

  std::string program_;
  net::ProxySetup setup_;
  std::vector<std::string> environment_;
  std::vector<net::Entrance> entrances_;
  std::vector<Fd> kept_open_;
  Fd wake_;  // For the watcher: `closing_` is set, or another thread has read a report.
  std::atomic<bool> closing_ = false;

  std::mutex mutex_;
  std::list<ProxyProcess> proxies_;  // All but the last are retiring. Only the watcher adds and removes them.
  std::deque<Denial> denials_;
  std::uint64_t denial_count_ = 0;
  std::thread watcher_;
};

}  // namespace beneath
