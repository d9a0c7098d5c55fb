#include "tests/net/sockets.hpp"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <stdexcept>

#include "common/net/sockets.hpp"
#include "tests/support/process.hpp"

namespace beneath::test {
namespace {

bool readable(const Fd& socket, int milliseconds) {
  pollfd ready{socket.get(), POLLIN, 0};
  return ::poll(&ready, 1, milliseconds) > 0;
}

void await_input(const Fd& socket) {
  if (!readable(socket, 60'000)) throw std::runtime_error("nothing arrived");
}

}  // namespace

Peer Peer::connect(std::uint16_t port) {
  Peer peer{must(net::tcp_socket(AF_INET))};
  const sockaddr_in to{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  if (::connect(peer.socket.get(), reinterpret_cast<const sockaddr*>(&to), sizeof to) != 0) peer.socket.reset();
  return peer;
}

void Peer::send(std::string_view bytes) const { ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); }
void Peer::half_close() const { ::shutdown(socket.get(), SHUT_WR); }

void Peer::reset() {
  const linger at_once{1, 0};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  socket.reset();
}

std::string Peer::read_through(std::string_view end) const {
  std::string text;
  while (!text.ends_with(end)) {
    const std::string byte = read(1);
    if (byte.size() != 1) break;
    text += byte;
  }
  return text;
}

std::string Peer::read(std::size_t count) const {
  std::string text;
  std::array<char, 65536> chunk;
  while (text.size() < count) {
    await_input(socket);
    const ssize_t got = ::recv(socket.get(), chunk.data(), std::min(chunk.size(), count - text.size()), 0);
    if (got <= 0) return got == 0 ? text : text + "<reset>";
    text.append(chunk.data(), static_cast<std::size_t>(got));
  }
  return text;
}

Listener::Listener() : Listener("127.0.0.1", 0) {}

Listener::Listener(const char* address, std::uint16_t wanted_port) {
  const net::SocketAddress at = net::socket_address(net::Address::parse(address).value(), wanted_port);
  socket.reset(::socket(at.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (::bind(socket.get(), &at.any, sizeof at) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    throw std::runtime_error(std::string("cannot listen on ") + address);
  }
  net::SocketAddress bound{.v6 = {}};
  socklen_t size = sizeof bound;
  ::getsockname(socket.get(), &bound.any, &size);
  port = ntohs(bound.v4.sin_port);
}

Listener::Listener(const std::string& unix_path) : socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_un at{AF_UNIX};
  const std::size_t length = unix_path.copy(at.sun_path, sizeof at.sun_path - 1);
  if (unix_path.starts_with('@')) at.sun_path[0] = '\0';
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&at), offsetof(sockaddr_un, sun_path) + length) != 0 ||
      ::listen(socket.get(), 16) != 0) {
    throw std::runtime_error("cannot listen on " + unix_path);
  }
  ::chmod(at.sun_path, 0666);
}

Peer Listener::accept() const {
  await_input(socket);
  return {Fd(::accept4(socket.get(), nullptr, nullptr, SOCK_CLOEXEC))};
}

bool Listener::has_caller() const { return readable(socket, 0); }

}  // namespace beneath::test
