#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

template <class Address>
Fd listen_at(Address& address) {
  auto* any = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  Fd listener(::socket(any->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  REQUIRE(::bind(listener.get(), any, size) == 0);
  REQUIRE(::listen(listener.get(), 16) == 0);
  REQUIRE(::getsockname(listener.get(), any, &size) == 0);
  return listener;
}

// Whether any of the calls had its forbidden effect, as seen from outside.
bool race_gets_through(const Setting& setting, bool confined, const std::string& kind, int count) {
  const Scratch scratch(setting);
  scratch.write("out/file", "", 0644);
  scratch.symlink(join_path(scratch.outside, kind == "unix" ? "socket" : "file"), "ws/pwn");
  sockaddr_un path{AF_UNIX};
  (scratch.outside + "/socket").copy(path.sun_path, sizeof path.sun_path - 1);
  sockaddr_in port{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const Fd listener = kind == "unix" ? listen_at(path) : listen_at(port);
  ::chmod(path.sun_path, 0777);

  std::vector<std::string> words{program("argument-race"), kind, cat(count), cat(ntohs(port.sin_port))};
  if (confined)
    words.insert(words.begin(), {program("beneath"), "run", "--read", words[0], "--read", scratch.outside, "--"});
  const Finished raced = scratch.run(std::move(words));
  CHECK_EXIT(raced, 0);
  // Both values must have been seen, or there was no race.
  const int harmless = parse_number<int>(raced.out).value_or(0);
  CHECK(harmless > 0);
  CHECK(harmless < count);

  pollfd arrivals{listener.get(), POLLIN, 0};
  struct stat status{};
  REQUIRE(::stat((scratch.outside + "/file").c_str(), &status) == 0);
  return ::poll(&arrivals, 1, 0) != 0 || (status.st_mode & 0777) != 0644 || scratch.exists("ws/.mcp.json");
}

TEST_CASE("a second thread that rewrites the argument gets through none of 100,000 brokered calls") {
  constexpr int kCallsOfEachKind = 25'000;
  for (const std::string kind : {"open", "chmod", "unix", "tcp"}) {
    INFO(kind);
    CHECK(race_gets_through({}, false, kind, kCallsOfEachKind));
    // These two differ in who makes the sockets and in which calls are trapped.
    for (const Setting& setting : {Setting{"full"}, Setting{"container", users().back()}}) {
      INFO(setting.label());
      CHECK_FALSE(race_gets_through(setting, true, kind, kCallsOfEachKind));
    }
  }
}

}  // namespace
}  // namespace beneath::test
