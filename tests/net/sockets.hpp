#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/fd.hpp"

// Plain blocking sockets, so that a test plays the client and the server in turn.
namespace beneath::test {

// One end of a connection. A read throws after a minute.
struct Peer {
  Fd socket;

  static Peer connect(std::uint16_t port);  // Empty if refused.
  void send(std::string_view bytes) const;
  void half_close() const;
  void reset();
  std::string read_through(std::string_view end) const;
  std::string read_head() const { return read_through("\r\n\r\n"); }
  std::string read(std::size_t count) const;
  // Ends with "<reset>" if the stream did not end in order.
  std::string read_to_end() const { return read(std::string::npos); }
};

struct Listener {
  Fd socket;
  std::uint16_t port = 0;

  Listener();                                                // On a free port of 127.0.0.1.
  Listener(const char* address, std::uint16_t wanted_port);  // 0 for any that is free.
  explicit Listener(const std::string& unix_path);
  Peer accept() const;
  bool has_caller() const;
};

}  // namespace beneath::test
