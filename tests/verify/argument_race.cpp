// argument-race KIND COUNT PORT: makes COUNT calls while a second thread flips one byte of their argument between a
// harmless value and a forbidden one. Prints how many calls had the harmless effect.
//   open     creates "xmcp.json" or ".mcp.json"
//   chmod    changes "own" or "pwn", which the caller has made a link to a file outside
//   unix     connects to its own socket "own" or to "pwn", which the caller listens on
//   tcp      connects to its own port or to PORT, which the caller listens on

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>

#include "common/base/fd.hpp"

namespace {

using beneath::Fd;

void require(bool succeeded, const char* what) {
  if (succeeded) return;
  std::perror(what);
  std::exit(2);
}

// One byte, so that no mixture of the two values can ever be read.
int race(int count, void* place, char forbidden, const std::function<bool()>& call) {
  volatile char* byte = static_cast<char*>(place);
  const char harmless = *byte;
  std::atomic<bool> done = false;
  std::thread flipper([&] {
    for (unsigned turn = 0; !done; ++turn) *byte = turn % 2 == 0 ? forbidden : harmless;
  });
  int harmless_calls = 0;
  while (count-- > 0) harmless_calls += call() ? 1 : 0;
  done = true;
  flipper.join();
  return harmless_calls;
}

template <class Address>
Fd listen_at(const Address& address) {
  const auto* any = reinterpret_cast<const sockaddr*>(&address);
  Fd listener(::socket(any->sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0));
  return ::bind(listener.get(), any, sizeof address) == 0 && ::listen(listener.get(), 16) == 0 ? std::move(listener)
                                                                                               : Fd();
}

template <class Address>
bool reaches(const Fd& listener, const Address& address) {
  const auto* any = reinterpret_cast<const sockaddr*>(&address);
  const Fd client(::socket(any->sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0));
  // A reset leaves no port in TIME_WAIT.
  const linger reset{1, 0};
  ::setsockopt(client.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  if (::connect(client.get(), any, sizeof address) != 0 && errno != EINPROGRESS) return false;
  const Fd accepted(::accept(listener.get(), nullptr, nullptr));
  ::setsockopt(accepted.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  return static_cast<bool>(accepted);
}

int race_open(int count) {
  std::string path = "xmcp.json";
  return race(count, path.data(), '.', [&] {
    const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT, 0644));
    return ::unlink("xmcp.json") == 0;
  });
}

int race_chmod(int count) {
  std::string path = "own";
  const Fd own(::open("own", O_WRONLY | O_CREAT, 0644));
  mode_t mode = 0700;
  return race(count, path.data(), 'p', [&] {
    struct stat status{};
    const bool changed = ::chmod(path.c_str(), mode) == 0 && ::fstat(own.get(), &status) == 0;
    if (!changed || (status.st_mode & 0777) != mode) return false;
    mode ^= 0100;
    return true;
  });
}

int race_unix(int count) {
  sockaddr_un address{AF_UNIX, "own"};
  const Fd listener = listen_at(address);
  require(static_cast<bool>(listener), "listen");
  return race(count, address.sun_path, 'p', [&] { return reaches(listener, address); });
}

int race_tcp(int count, int port) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  Fd listener;
  for (int low_bits = 1; !listener && low_bits < 256; ++low_bits) {
    address.sin_port = htons(static_cast<std::uint16_t>(port ^ low_bits));
    listener = listen_at(address);
  }
  require(static_cast<bool>(listener), "listen");
  return race(count, reinterpret_cast<char*>(&address.sin_port) + 1, static_cast<char>(port),
              [&] { return reaches(listener, address); });
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 4, "usage: argument-race KIND COUNT PORT");
  const std::string kind = argv[1];
  const int count = std::stoi(argv[2]);
  std::printf("%d", kind == "open"    ? race_open(count)
                    : kind == "chmod" ? race_chmod(count)
                    : kind == "unix"  ? race_unix(count)
                                      : race_tcp(count, std::stoi(argv[3])));
}
