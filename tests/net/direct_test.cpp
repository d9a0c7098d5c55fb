// Clients that know of no proxy, in a private network with a name server and servers of the test's own.
#include "common/base/file.hpp"
#include "tests/net/name_server.hpp"
#include "tests/net/private_network.hpp"
#include "tests/net/runs.hpp"

using namespace beneath;
using namespace beneath::test;

namespace {

using Names = std::set<std::string>;

constexpr std::string_view kUnknownName = "Name or service not known";

struct World {
  PrivateNetwork network;
  NameServer names{kNameServer,
                   {{"site.test", kFarAddress},
                    {"a.wild.test", kFarAddress},
                    {"other.test", kFarAddress},
                    {"inner.test", "127.0.0.1"},
                    {"private.test", kNameServer}}};
  const Listener server{kFarAddress, 0};

  std::string at(const char* host) const { return cat(host, ':', server.port); }
};

std::string send_to(const std::string& host, std::uint16_t port) {
  return cat("bash -c 'echo hi >/dev/tcp/", host, '/', port, "'");
}

// For cases that wait a second for a refusal. Nothing in them depends on the user.
void on_every_shape(const std::function<void(const Setting&)>& body) {
  in_every_setting([&](const Setting& setting) {
    if (setting.user == users().back()) body(setting);
  });
}

}  // namespace

TEST_CASE("a granted host is reached with no proxy setting, by every way to connect") {
  World world;
  const Listener server6(kFarAddress6, 0);
  const std::string script = python(cat("P = ", world.server.port, "; P6 = ", server6.port, R"(
import os, select
from errno import *
def send(s): s.send(b'hi\n'); s.close()
alias = getaddrinfo('site.test', P, AF_INET, SOCK_STREAM, 0, AI_ADDRCONFIG)[0][4][0]
send(create_connection(('SITE.test.', P)))
send(create_connection(('a.wild.test', P), timeout=30, source_address=('', 0)))
s = socket(AF_INET6); s.connect(('::ffff:' + alias, P)); assert os.get_blocking(s.fileno()); send(s)
s = socket(); s.setblocking(False); assert s.connect_ex((alias, P)) == EINPROGRESS
select.select([], [s], []); assert s.connect_ex((alias, P)) in (0, EISCONN); send(s)
send(create_connection((')",
                                        kFarAddress6, "', P6)))"));
  in_every_setting([&](const Setting& setting) {
    const Scratch scratch(setting);
    CHECK_EXIT(scratch.confined(cat(script, " && RES_OPTIONS=use-vc ", send_to("site.test", world.server.port)),
                                {"--allow-host", world.at("site.test"), "--allow-host", world.at("*.wild.test"),
                                 "--allow-host", cat('[', kFarAddress6, "]:", server6.port)}),
               0);
    for (int count = 0; count < 5; ++count) check_arrives({}, world.server);
    check_arrives({}, server6);
    CHECK(world.names.take_asked() == Names{"site.test", "a.wild.test"});
    check_arrives(scratch.confined(send_to(kFarAddress, world.server.port), {"--allow-host", world.at(kFarAddress)}),
                  world.server);
  });
}

TEST_CASE("a program's own resolver gets its answer, and from the server that it asked") {
  World world;
  // As musl, Go, c-ares and Netty ask.
  const std::string script = python(cat("server = ('", kNameServer, R"(', 53)
import select
query = b'id\1\0\0\1\0\0\0\0\0\0\4site\4test\0\0\1\0\1'
def check(answer, source=server):
    assert source[:2] == server and answer[:2] == b'id' and answer[-4] == 198, (answer, source)
s = socket(AF_INET, SOCK_DGRAM); s.bind(('', 0)); events = select.epoll(); events.register(s, select.EPOLLIN)
s.sendto(query, server); assert events.poll(30); answer, _, _, source = s.recvmsg(512); check(answer, source)
s.sendmsg([query[:5], query[5:]], [], 0, server); check(*s.recvfrom(512))
s = socket(AF_INET, SOCK_DGRAM); s.connect(server); inet_aton(s.getsockname()[0])
s.send(query); check(s.recv(512))
s.send(query); check(*s.recvfrom(512))
s = socket(AF_INET6, SOCK_DGRAM); server = ('::ffff:' + server[0], 53)
s.sendto(query, server); check(*s.recvfrom(512)))"));
  in_every_setting(
      [&](const Setting& setting) { CHECK_EXIT(Scratch(setting).confined(script, {"--allow-host", "site.test"}), 0); });
}

TEST_CASE("a name that is not granted is never looked up, and is reported with its flag") {
  World world;
  world.network.replace_in_etc("resolv.conf", cat("search lan.test\nnameserver ", kNameServer, '\n'));
  in_every_setting([&](const Setting& setting) {
    const Scratch scratch(setting);
    const std::string script = send_to("other.test", world.server.port);
    check_arrives(scratch.shell(script), world.server);
    CHECK(world.names.take_asked() == Names{"other.test"});

    const Finished denied = scratch.confined(script, {"--allow-host", world.at("site.test")});
    check_blocked(denied, world.server, kUnknownName);
    CHECK_MESSAGE(denied.err.ends_with("to allow it: --allow-host other.test\n"), denied.err);
    check_blocked(scratch.confined(script), world.server, "Temporary failure in name resolution");
    const Finished by_address =
        scratch.confined(send_to(kFarAddress, world.server.port), {"--allow-host", world.at("site.test")});
    check_blocked(by_address, world.server, "Network is unreachable");
    CHECK_MESSAGE(by_address.err.ends_with(cat("--allow-host ", world.at(kFarAddress), '\n')), by_address.err);
    CHECK(world.names.take_asked().empty());
  });
}

TEST_CASE("the connect itself fails for another port, a closed one, and an address that the rules refuse") {
  World world;
  const Listener other_port(kFarAddress, 0), inner("127.0.0.1", 0), in_private(kNameServer, 0);
  const std::uint16_t closed = Listener(kFarAddress, 0).port;
  const Flags flags{"--allow-host", cat("site.test:", closed),
                    "--allow-host", cat("inner.test:", inner.port),
                    "--allow-host", cat("private.test:", in_private.port)};
  on_every_shape([&](const Setting& setting) {
    const Scratch scratch(setting);
    const std::string to_inner = send_to("inner.test", inner.port),
                      to_private = send_to("private.test", in_private.port);
    const Finished denied = scratch.confined(
        cat(to_inner, " & ", to_private, " & ", send_to("site.test", other_port.port), " & ",
            python(cat("import select; s = socket(); s.setblocking(False); at = ('site.test', ", closed,
                       ")\n"
                       "s.connect_ex(at); select.select([], [s], []); print(s.connect_ex(at))")),
            "; wait; exit 1"),
        flags);
    CHECK(denied.out == cat(ECONNREFUSED, '\n'));
    check_blocked(denied, other_port, cat("site.test/", other_port.port, ": ", kRefused));
    check_blocked(denied, inner, cat("inner.test/", inner.port, ": ", kRefused));
    check_blocked(denied, in_private, cat("private.test/", in_private.port, ": ", kRefused));
    Flags hinted = flags;
    for (const std::string& grant :
         {cat("site.test:", other_port.port), cat("127.0.0.1:", inner.port), cat(kNameServer, ':', in_private.port)}) {
      CHECK_MESSAGE(contains(denied.err, "--allow-host " + grant), denied.err);
      hinted.insert(hinted.end(), {"--allow-host", grant});
    }
    const Finished allowed =
        scratch.confined(cat(to_inner, " && ", to_private, " && ", send_to("site.test", other_port.port)), hinted);
    for (const Listener* server : {&other_port, &inner, &in_private}) check_arrives(allowed, *server);
  });
}

TEST_CASE("a name from the hosts file is reached, and a name server that changes during a run still answers") {
  World world;
  in_every_setting([&](const Setting& setting) {
    const Scratch scratch(setting);
    world.network.replace_in_etc("hosts", cat(kFarAddress, " listed.test\n"));
    world.network.replace_in_etc("resolv.conf", "nameserver 127.0.0.53\n");
    Process run(confined(
        scratch, {"--allow-host", world.at("listed.test"), "--allow-host", world.at("site.test")},
        cat(send_to("listed.test", world.server.port), "; echo; read go; ", send_to("site.test", world.server.port))));
    run.read_line();
    CHECK(world.server.accept().read_to_end() == "hi\n");
    must(write_all(must(open_at(AT_FDCWD, "/etc/resolv.conf", O_WRONLY | O_TRUNC)).get(),
                   cat("nameserver ", kNameServer, '\n')));
    check_arrives(run.finish("\n"), world.server);
  });
}

TEST_CASE("a client that knows of no proxy goes through the user's own, which alone knows the name") {
  World world;
  in_every_setting([&](const Setting& setting) {
    const Scratch scratch(setting);
    const Listener upstream;
    Launch launch = confined(
        scratch, {"--allow-host", "far.test:22", "--allow-host", "far.test"},
        "bash -c 'head -n 1 </dev/tcp/far.test/22'; curl -sS --noproxy '*' -H 'Host: other.test' http://far.test/p");
    launch.env.push_back(cat("ALL_PROXY=http://me:pw@127.0.0.1:", upstream.port));
    Process run(launch);
    const Peer tunnel = upstream.accept();
    CHECK(tunnel.read_head() ==
          "CONNECT far.test:22 HTTP/1.1\r\nHost: far.test:22\r\nProxy-Authorization: Basic bWU6cHc=\r\n\r\n");
    tunnel.send("HTTP/1.1 200 OK\r\n\r\nbanner\n");
    CHECK(serve_one(upstream).starts_with("GET http://far.test/p HTTP/1.1\r\nHost: far.test\r\n"));
    CHECK(run.finish().out == "banner\nserved\n");
  });
}

TEST_CASE("a connect does not block its caller, and the host is never taken for one that has given up") {
  World world;
  on_every_shape([&](const Setting& setting) {
    // With a network namespace, the host's ports are others.
    if (setting.shape == "full") return;
    const Scratch scratch(setting);
    const Listener upstream;
    Launch launch = confined(scratch, {"--allow-host", "far.test"}, python(R"(s = socket(); s.setblocking(False)
from errno import *
assert [s.connect_ex(('far.test', 443)) for _ in 'ab'] == [EINPROGRESS, EALREADY]
port = s.getsockname()[1]; s.close(); print(port, flush=True); input())"));
    launch.env.push_back(cat("https_proxy=http://127.0.0.1:", upstream.port));
    Process run(launch);
    const Peer tunnel = upstream.accept();
    const Listener of_the_host("127.0.0.1", std::stoi(run.read_line()));
    tunnel.read_head();
    tunnel.send("HTTP/1.1 200 OK\r\n\r\n");
    CHECK(tunnel.read_to_end().empty());
    CHECK_FALSE(of_the_host.has_caller());
    CHECK_EXIT(run.finish("\n"), 0);
  });
}

TEST_CASE("git fetches and pushes over ssh with only the host and the key agent granted") {
  World world;
  on_every_shape([&](const Setting& setting) {
    const Scratch scratch(setting);
    const std::uint16_t port = Listener(kFarAddress, 0).port;
    world.network.replace_in_etc("passwd",
                                 cat("me:*:", setting.user.value_or(::getuid()), ":1::", scratch.home, ":/bin/sh\n"));
    scratch.init_repository();
    const std::string set_up = R"sh(set -e; mkdir -m 700 ~/.ssh; git clone -q --bare . $OUT/far.git
git -C $OUT/far.git branch theirs
for key in $OUT/host ~/.ssh/id_ed25519; do ssh-keygen -qt ed25519 -N '' -f $key; done
cp ~/.ssh/{id_ed25519.pub,authorized_keys}; git remote add origin ssh://site.test:$port$OUT/far.git
echo "[site.test]:$port $(cat $OUT/host.pub)" >~/.ssh/known_hosts)sh";
    CHECK_EXIT(scratch.shell(cat("port=", port, "; ", set_up)), 0);
    Process sshd(scratch.launch(
        {"sh", "-c",
         cat("exec /usr/sbin/sshd -De -f /dev/null -h $OUT/host -o StrictModes=no -o PidFile=none -o ListenAddress=",
             kFarAddress, ':', port, " 2>&1")}));
    REQUIRE(sshd.read_line().starts_with("Server listening"));
    const std::string socket = scratch.outside + "/agent";
    Process agent(scratch.launch({"ssh-agent", "-Da", socket}));
    agent.read_line();

    const auto with = [&](const std::string& flags) {
      return scratch.shell(cat("export SSH_AUTH_SOCK=", socket, "; ssh-add -q; beneath run --allow-host site.test:",
                               port, ' ', flags, " -- sh -c 'git fetch -q && git push -q origin HEAD:mine'"));
    };
    const Finished without_agent = with("");
    CHECK_MESSAGE(contains(without_agent.err, "Permission denied (publickey"), without_agent.err);
    CHECK_EXIT(with("--allow-socket $SSH_AUTH_SOCK"), 0);
    CHECK_EXIT(scratch.shell("git rev-parse --verify origin/theirs && git -C $OUT/far.git rev-parse --verify mine"), 0);
  });
}

TEST_CASE("without namespaces, a port that leads to the host cannot be made to pass for the run's own") {
  const PrivateNetwork network;
  // As in a container, where anyone may bind a low port.
  must(write_all(must(open_at(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", O_WRONLY)).get(), "0"));
  const std::string script = python(R"(
import errno
def outcome(act, *arguments):
    try: act(*arguments); return 'done'
    except OSError as error: return errno.errorcode[error.errno]
def sharing(): s = socket(); s.setsockopt(SOL_SOCKET, SO_REUSEPORT, 1); return s
print(outcome(socket().bind, ('127.0.0.11', 53)), outcome(socket(type=SOCK_DGRAM).bind, ('127.0.0.11', 53)),
      outcome(socket().setsockopt, IPPROTO_TCP, 30, 1), outcome(sharing().bind, ('127.0.0.1', 4321)), end=' ')
first = sharing(); first.bind(('127.0.0.1', 0))
print(outcome(sharing().bind, first.getsockname())))");
  const Scratch host;
  Process server(host.launch({"bash", "-c", "exec " + python(R"(
s = create_server(('127.0.0.1', 4321), reuse_port=True); print(flush=True); input())")}));
  server.read_line();
  CHECK(host.shell(script).out == "done done done done done\n");
  for (const char* shape : {"no-userns", "container"}) {
    const std::string said = Scratch({shape}).confined(script).out;
    CHECK(said == "EACCES EACCES ENOTSUP EADDRINUSE done\n");
  }
}
