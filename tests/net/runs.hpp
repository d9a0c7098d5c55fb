#pragma once

#include "common/base/text.hpp"
#include "tests/net/sockets.hpp"
#include "tests/support/fixture.hpp"

// What the tests of the network under `beneath run` share.
namespace beneath::test {

constexpr std::string_view kRefused = "Connection refused";

using Flags = std::vector<std::string>;

// `code` in Python, with the socket module at hand.
inline std::string python(const std::string& code) {
  return cat("/usr/bin/python3 -IS -c ", shell_quote("from socket import *\n" + code));
}

// Bash sends the line by itself, with no regard for a proxy.
inline std::string send_directly(std::uint16_t port) { return cat("bash -c 'echo hi >/dev/tcp/127.0.0.1/", port, "'"); }

inline std::string send_to_socket(const std::string& name) {
  return python(cat("s = socket(AF_UNIX); s.connect('", name, "'.replace('@', '\\0')); s.send(b'hi\\n')"));
}

inline Launch confined(const Scratch& scratch, const Flags& flags, const std::string& script) {
  std::vector<std::string> argv{"beneath", "run"};
  argv.insert(argv.end(), flags.begin(), flags.end());
  argv.insert(argv.end(), {"--", "sh", "-c", script});
  return scratch.launch(argv);
}

inline void check_arrives(const Finished& finished, const Listener& server) {
  CHECK_EXIT(finished, 0);
  REQUIRE(server.has_caller());
  CHECK(server.accept().read_to_end() == "hi\n");
}

// The last command failed, with `cause` in its output, and the server saw nothing of it.
inline void check_blocked(const Finished& finished, const Listener& server, std::string_view cause) {
  INFO(finished.out, finished.err);
  CHECK(finished.exit_code == 1);
  CHECK(contains(finished.out + finished.err, cause));
  CHECK_FALSE(server.has_caller());
}

// Answers one request with "served", and returns its head.
inline std::string serve_one(const Listener& server) {
  const Peer peer = server.accept();
  std::string head = peer.read_head();
  peer.send("HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nserved\n");
  return head;
}

}  // namespace beneath::test
