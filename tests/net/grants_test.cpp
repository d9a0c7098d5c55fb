// Network grants under `beneath run`. Every server is one that the test made, on the loopback.
#include "common/base/file.hpp"
#include "tests/net/runs.hpp"
#include "tests/runtime/support.hpp"

using namespace beneath;
using namespace beneath::test;

TEST_CASE("--allow-host opens that host and port through the proxy, and nothing gets round it") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    const Listener granted, other;
    const std::string host = cat("localhost:", granted.port);
    const Flags flags{"--allow-host", host};

    Process fetch(
        confined(scratch, flags, cat("curl -sS http://", host, "/plain; curl -sSp http://", host, "/tunnel")));
    CHECK(serve_one(granted).starts_with("GET /plain "));
    CHECK(serve_one(granted).starts_with("GET /tunnel "));
    CHECK(fetch.finish().out == "served\nserved\n");

    const Finished refused = scratch.confined(cat("curl -s http://localhost:", other.port, "; exit 1"), flags);
    check_blocked(refused, other, "the sandbox does not allow");
    CHECK(contains(refused.out, cat("--allow-host localhost:", other.port)));
    CHECK_MESSAGE(contains(refused.err, cat("--allow-host localhost:", other.port)), refused.err);

    check_arrives(scratch.confined(send_directly(granted.port), flags), granted);
    check_arrives(scratch.shell(send_directly(other.port)), other);
    check_blocked(scratch.confined(send_directly(other.port), flags), other, kRefused);
  });
}

TEST_CASE("the user's own proxy is used, and neither it nor its password can be had from inside") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    const Listener upstream;
    // A target that needs no lookup, does not count as the loopback, and yet could never lead off this machine.
    const std::string host = "0.0.0.0:1";
    Launch launch =
        confined(scratch, {"--allow-host", host},
                 cat("curl -sS http://", host, "; env; cat /proc/*/environ; ", send_directly(upstream.port)));
    launch.env.push_back(cat("http_proxy=http://me:decoy@127.0.0.1:", upstream.port));
    Process run(launch);
    CHECK(contains(serve_one(upstream), "Proxy-Authorization: Basic bWU6ZGVjb3k=\r\n"));
    const Finished finished = run.finish();
    CHECK(finished.out.starts_with("served\n"));
    CHECK_FALSE(contains(finished.out, "me:decoy"));
    check_blocked(finished, upstream, kRefused);
  });
}

TEST_CASE("another process of the host cannot use the proxy") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    const Listener granted;
    const std::string host = cat("127.0.0.1:", granted.port);
    Process run(confined(scratch, {"--allow-host", host}, "echo $HTTPS_PROXY; readlink /proc/self/ns/net; cat"));
    const std::string url = run.read_line();
    // In a namespace of its own the port is not the host's, where it may be anyone's.
    if (run.read_line() + '\n' != scratch.shell("readlink /proc/self/ns/net").out) return;
    const Peer stranger = Peer::connect(std::stoi(url.substr(url.rfind(':') + 1)));
    stranger.send(cat("CONNECT ", host, " HTTP/1.1\r\n\r\n"));
    CHECK(stranger.read_head().starts_with("HTTP/1.1 407 "));
    CHECK_FALSE(granted.has_caller());
  });
}

TEST_CASE("--allow-port opens one port of the host's loopback") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    const Listener granted, other;
    const Flags flags{"--allow-port", cat(granted.port)};
    check_blocked(scratch.confined(send_directly(granted.port)), granted, kRefused);
    check_arrives(scratch.confined(send_directly(granted.port), flags), granted);
    check_blocked(scratch.confined(send_directly(other.port), flags), other, kRefused);
  });
}

TEST_CASE("--publish lets the host reach a server inside, at 127.0.0.1 only") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    for (const auto* server : {"('127.0.0.1', P)", "('', P)"}) {
      const std::uint16_t port = Listener().port;
      Process run(confined(scratch, {"--publish", cat(port)},
                           python(cat("P = ", port, "; s = create_server(", server, "); print(flush=True)\n",
                                      "c = s.accept()[0]; c.sendall(c.recv(1) * 200000)"))));
      run.read_line();
      CHECK(contains(scratch.shell(cat("bash -c ': >/dev/tcp/127.0.0.2/", port, "'")).err, kRefused));
      const Peer client = Peer::connect(port);
      client.send("x");
      CHECK(client.read_to_end().size() == 200000);
      CHECK_EXIT(run.finish(), 0);
      CHECK_FALSE(Peer::connect(port).socket);
    }
  });
}

TEST_CASE("--allow-socket opens one socket, and --net all opens TCP but no socket") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    const std::string agent = scratch.outside + "/agent", beside = scratch.outside + "/beside",
                      name = '@' + scratch.top;
    const Listener agent_server(agent), beside_server(beside), abstract_server(name), tcp_server;

    // A mount view does not show what is not granted.
    const char* closed = setting.shape == "full" ? "No such file or directory" : "Permission denied";
    const Finished denied = scratch.confined(send_to_socket(agent));
    check_blocked(denied, agent_server, closed);
    CHECK_MESSAGE(contains(denied.err, "--allow-socket " + agent), denied.err);
    check_arrives(scratch.confined(send_to_socket(agent), {"--allow-socket", agent}), agent_server);
    check_arrives(scratch.shell(send_to_socket(beside)), beside_server);
    check_blocked(scratch.confined(send_to_socket(beside), {"--allow-socket", agent}), beside_server, closed);

    const Flags all{"--net", "all", "--read", scratch.outside};
    check_arrives(scratch.confined(send_directly(tcp_server.port), all), tcp_server);
    check_blocked(scratch.confined(send_to_socket(beside), all), beside_server, "Permission denied");
    check_arrives(scratch.shell(send_to_socket(name)), abstract_server);
    // The broker and Landlock's scope each have their own answer.
    const Finished abstract = scratch.confined(send_to_socket(name), all);
    check_blocked(abstract, abstract_server, contains(abstract.err, kRefused) ? kRefused : "Operation not permitted");
  });
}

TEST_CASE("servers inside are reached from inside, with or without a proxy") {
  const std::string script = python(R"(import os, subprocess
s = create_server(('127.0.0.1', 0))
curl = subprocess.Popen(['curl', '-sS', 'http://localhost:%d' % s.getsockname()[1]])
s.settimeout(30); c = s.accept()[0]; c.recv(999); c.send(b'HTTP/1.0 200 OK\r\n\r\ntcp '); c.close(); curl.wait()
path = os.environ['TMPDIR'] + '/s'
s = socket(AF_UNIX); s.bind(path); s.listen()
c = socket(AF_UNIX); c.connect(path); c.send(b'unix'); print(s.accept()[0].recv(9).decode()))");
  in_every_setting([&](const Setting& setting) {
    const Scratch scratch(setting);
    for (const Flags& flags : {Flags{}, Flags{"--allow-host", "unused.invalid"}}) {
      const Finished finished = scratch.confined(script, flags);
      CHECK_MESSAGE(finished.out == "tcp unix\n", finished.err);
    }
  });
}

TEST_CASE("the work for a connect does not grow with the number of listeners") {
  const std::string script = python(R"(import resource, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
servers = [create_server(('127.0.0.1', 0)) for _ in range(1000)]
print(flush=True); input()
for s in servers[::10]: create_connection(s.getsockname()).close()
print(flush=True); input())");
  in_every_setting([&](const Setting& setting) {
    const Scratch scratch(setting);
    Process run(confined(scratch, {}, "exec " + script));
    const auto bytes_read = [&] {
      run.read_line();
      std::size_t sum = 0;
      for (const pid_t pid : descendants_of(run.pid())) {
        sum += std::stoul(must(read_file(AT_FDCWD, cat("/proc/", pid, "/io"), 1 << 10)).substr(sizeof "rchar:"));
      }
      return sum;
    };
    const std::size_t before = bytes_read();
    run.write("\n");
    // The whole list is 80 kB.
    CHECK((bytes_read() - before) / 100 < 5000);
    CHECK_EXIT(run.finish("\n"), 0);
  });
}

TEST_CASE("a published port moves with the console into another workspace") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    const std::uint16_t port = Listener().port;
    Process console(scratch.launch({"beneath", "console", "--publish", cat(port)}));
    console.write(cat("/cwd ../out\n",
                      R"(/usr/bin/python3 -ISc 'import socket; s = socket.create_server(("127.0.0.1", )", port,
                      R"()); print("up", flush=True); s.accept()[0].send(b"hi")')", "\n"));
    REQUIRE(console.read_line().starts_with("Now confined to " + scratch.outside));
    REQUIRE(console.read_line() == "up");
    CHECK(Peer::connect(port).read_to_end() == "hi");
    CHECK_EXIT(console.finish(), 0);
  });
}
