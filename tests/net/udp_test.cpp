// UDP, in a private network. Every socket is one that the test made.
#include "tests/net/private_network.hpp"
#include "tests/net/runs.hpp"

using namespace beneath;
using namespace beneath::test;

TEST_CASE("the run's own UDP sockets do what they do unconfined") {
  const PrivateNetwork network;
  const std::string script = python(R"(import fcntl
def udp(family=AF_INET, at=None, option=None):
    s = socket(family, SOCK_DGRAM); s.settimeout(30)
    if option: s.setsockopt(SOL_SOCKET, option, 1)
    if at: s.bind(at)
    return s
def failure(act):
    try: act()
    except OSError as error: return error.errno
for family, at, to in [(AF_INET, '', '127.0.0.1'), (AF_INET, '127.0.0.1', '127.0.0.1'), (AF_INET6, '::', '::1'),
                       (AF_INET6, '::', '::ffff:127.0.0.1'), (AF_INET6, '::1', '::1')]:
    server, client = udp(family, (at, 0)), udp(family)
    port = server.getsockname()[1]
    print(client.sendto(b'ping', (to, port)), server.getsockname()[0])
    data, source = server.recvfrom(9)
    server.sendmsg([b'po', b'ng'], [], 0, source)
    print(data, source[0], source[1] == client.getsockname()[1], client.recvfrom(9) == (b'pong', (to, port) + source[2:]))
    client.connect((to, port)); client.sendmsg([b'']); print(server.recv(9), client.getpeername()[0])
    print(failure(lambda: udp(family, (at, port))), failure(lambda: server.bind((at, 0))))
    print(failure(lambda: client.sendto(bytes(70000), (to, port))), failure(lambda: server.sendmsg([b'x'])))
    server.close(); server = udp(family, (at, port))
    client.sendto(b'again', (to, port)); print(server.recv(9))
for option in SO_REUSEADDR, SO_REUSEPORT:
    at = (first := udp(AF_INET, ('127.0.0.1', 0), option)).getsockname()
    print(failure(lambda: udp(AF_INET, at, option)), failure(lambda: udp(AF_INET, at)), first.getsockopt(SOL_SOCKET, option))
print(inet_ntoa(fcntl.ioctl(udp(), 0x8915, b'lo'.ljust(40, b'\0'))[20:24]))
for _ in range(1500): udp(AF_INET, ('', 0)).close())");
  const Finished unconfined = Scratch().shell(script);
  CHECK_EXIT(unconfined, 0);
  in_every_setting([&](const Setting& setting) {
    const Finished finished = Scratch(setting).shell(cat("ulimit -n 512; $S ", script));
    CHECK_EXIT(finished, 0);
    CHECK(finished.out == unconfined.out);
  });
}

TEST_CASE("no datagram leaves a sandbox, with or without grants") {
  const PrivateNetwork network;
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    Process server(scratch.launch({"sh", "-c", "exec " + python(R"(s = socket(AF_INET6, SOCK_DGRAM)
for option in SO_REUSEADDR, SO_REUSEPORT: s.setsockopt(SOL_SOCKET, option, 1)
s.bind(('::', 0)); print(s.getsockname()[1], flush=True)
print(len(list(iter(lambda: s.recv(9), b'end'))), flush=True); print(len(list(iter(lambda: s.recv(9), b'end')))))")}));
    const std::string port = server.read_line();
    const std::string script = python(cat("P = ", port, "; far = '", kFarAddress, R"('
def attempt(family, act):
    try: act(socket(family, SOCK_DGRAM)); print(0, end=' ')
    except OSError as error: print(error.errno, end=' ')
def beside(s):
    for option in SO_REUSEADDR, SO_REUSEPORT: s.setsockopt(SOL_SOCKET, option, 1)
    s.bind(('127.0.0.2', P)); s.sendto(b'x', ('127.0.0.1', P))
attempt(AF_INET, lambda s: s.sendto(b'x', ('127.0.0.1', P)))
attempt(AF_INET6, lambda s: s.sendmsg([b'x'], [], 0, ('::1', P)))
attempt(AF_INET, lambda s: s.sendto(b'x', (far, P)))
attempt(AF_INET, lambda s: s.sendmsg([b'x'], [], MSG_NOSIGNAL, (far, P)))
attempt(AF_INET, lambda s: (s.connect(('127.0.0.1', P)), s.send(b'x')))
attempt(AF_INET, beside))"));
    const std::string end = python(cat("socket(AF_INET, SOCK_DGRAM).sendto(b'end', ('127.0.0.1', ", port, "))"));
    const std::string expected = setting.shape == "full"
                                     ? cat("0 0 ", ENETUNREACH, ' ', ENETUNREACH, " 0 0 ")
                                     : cat("0 0 ", ENETUNREACH, ' ', EPIPE, ' ', EPIPE, ' ', EADDRINUSE, ' ');
    CHECK(scratch.confined(script).out == expected);
    CHECK(scratch
              .confined(script, {"--allow-host", "localhost:" + port, "--allow-host", cat(kFarAddress, ':', port),
                                 "--allow-port", port})
              .out == expected);
    CHECK_EXIT(scratch.shell(end), 0);
    CHECK(server.read_line() == "0");
    CHECK(scratch.shell(cat(script, "; ", end)).out == "0 0 0 0 0 0 ");
    CHECK(server.read_line() == "6");
  });
}

TEST_CASE("on the host's network a run joins no multicast group, and the host cannot come to share its port") {
  const PrivateNetwork network;
  const std::string join = python(
      "socket(AF_INET, SOCK_DGRAM).setsockopt(IPPROTO_IP, IP_ADD_MEMBERSHIP, inet_aton('239.1.2.3') + "
      "inet_aton('127.0.0.1'))");
  const auto share = [](const std::string& port) {
    return python(
        cat("s = socket(AF_INET, SOCK_DGRAM); s.setsockopt(SOL_SOCKET, SO_REUSEADDR, 1); s.bind(('127.0.0.1', ", port,
            ")); print(s.getsockname()[1], flush=True); open(0).read()"));
  };
  in_every_setting([&](const Setting& setting) {
    if (setting.shape == "full") return;
    const Scratch scratch(setting);
    CHECK_EXIT(scratch.confined(join, {"--net", "all"}), 0);
    CHECK(contains(scratch.confined(join).err, "Operation not permitted"));
    Process outside(scratch.launch({"sh", "-c", share("0")}));
    CHECK_EXIT(scratch.shell(share(outside.read_line())), 0);
    Process inside(confined(scratch, {}, share("0")));
    CHECK(contains(scratch.shell(share(inside.read_line())).err, "Address already in use"));
  });
}
