#pragma once

#include <string>
#include <vector>

#include "tests/support/fixture.hpp"

namespace beneath::test {

// The first two are global by the address rules. In a PrivateNetwork all lead to the loopback.
constexpr const char* kFarAddress = "11.22.33.44";
constexpr const char* kFarAddress6 = "2a00::44";
constexpr const char* kNameServer = "10.9.9.53";

// Moves this process, which must have no other thread, for good into a network from which no packet can leave. While
// this lasts it also has its own hosts file, and kNameServer for its name server.
class PrivateNetwork {
 public:
  PrivateNetwork();
  PrivateNetwork(PrivateNetwork&&) = delete;
  ~PrivateNetwork();

  // Puts a new file, not new content, in the place of one in /etc.
  void replace_in_etc(const std::string& name, const std::string& content);

 private:
  Scratch files_;
  std::vector<std::string> mounts_;
};

}  // namespace beneath::test
