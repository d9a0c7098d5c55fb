#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "proxy/stream.hpp"

namespace beneath::test {

// A name server on UDP, for a PrivateNetwork.
class NameServer {
 public:
  // `known` gives IPv4 addresses by name.
  NameServer(const char* address, std::map<std::string, std::string> known);
  NameServer(NameServer&&) = delete;
  ~NameServer() { stop_.set(); }

  // The names that it has been asked for since the last call.
  std::set<std::string> take_asked();

 private:
  void serve();

  std::map<std::string, std::string> known_;
  Fd socket_;
  net::Event stop_;
  std::mutex mutex_;
  std::set<std::string> asked_;
  std::jthread thread_;
};

}  // namespace beneath::test
