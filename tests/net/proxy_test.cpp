// The proxy and the relays, in this process, between loopback sockets of the test's own. Names are never looked up.
#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "proxy/services.hpp"
#include "tests/net/sockets.hpp"
#include "tests/support/fixture.hpp"

using namespace beneath;
using namespace beneath::test;
using namespace std::literals;

namespace {

constexpr std::string_view kEstablished = "HTTP/1.1 200 Connection established\r\n\r\n";

using EntranceKind = net::Entrance::Purpose::Kind;

// The services, on a thread until this is dropped.
class Running {
 public:
  Running(const net::ProxySetup& setup, net::Entrance entrance, net::Resolver lookup = {}) {
    std::vector<net::Entrance> entrances;
    entrances.push_back(std::move(entrance));
    const auto record = [this](Denial denial) {
      const std::lock_guard lock(mutex_);
      denials_.push_back(std::move(denial));
    };
    services_ =
        must(net::Services::make(setup, std::move(entrances), {std::move(lookup), record, [] { return false; }}));
    thread_ = std::jthread([this] {
      sigset_t all;
      ::sigfillset(&all);
      ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
      services_->run_until_readable(closing_.fd());
    });
  }
  Running(Running&&) = delete;
  ~Running() { closing_.set(); }

  std::vector<Denial> denials() {
    const std::lock_guard lock(mutex_);
    return denials_;
  }

 private:
  std::mutex mutex_;
  std::vector<Denial> denials_;
  net::Event closing_ = must(net::Event::make());
  std::unique_ptr<net::Services> services_;
  std::jthread thread_;
};

// A proxy and a server. "site.test" leads to the server; no other name has an address.
struct Rig {
  Listener server;
  std::string site = cat("site.test:", server.port);
  std::vector<std::string> grants{site, cat("127.0.0.1:", server.port)};
  std::string token;
  std::map<std::string, std::string> environment;
  std::atomic<int> lookups = 0;
  net::Resolver lookup = [this](const std::string& name) -> Result<net::Addresses> {
    ++lookups;
    if (name == "site.test") return net::Addresses{net::kLoopback4};
    return fail(Code::not_found, "no such name");
  };
  std::uint16_t port = 0;
  std::optional<Running> network;

  void start() {
    Listener proxy;
    port = proxy.port;
    net::ProxySetup setup{grants, token};
    for (const auto& [name, value] : environment) setup.variables.push_back(cat(name, '=', value));
    network.emplace(setup, net::Entrance{{EntranceKind::http}, std::move(proxy.socket)}, lookup);
  }
  Peer send(const std::string& request) {
    if (!network) start();
    Peer client = Peer::connect(port);
    client.send(request);
    return client;
  }
  Peer connect(const std::string& target, const std::string& fields = "") {
    return send(cat("CONNECT ", target, " HTTP/1.1\r\n", fields, "\r\n"));
  }
  std::pair<Peer, Peer> tunnel() {
    Peer client = connect(site);
    REQUIRE(client.read_head() == kEstablished);
    return {std::move(client), server.accept()};
  }
};

std::string noise(std::size_t size) {
  std::mt19937 random(2);
  std::string block(65521, '\0');
  for (char& c : block) c = static_cast<char>(random());
  std::string out;
  while (out.size() < size) out += block;
  return out.substr(0, size);
}

std::size_t count_descriptors(bool inheritable_only) {
  const Fd directory = must(open_at(AT_FDCWD, "/proc/self/fd", O_RDONLY));
  return std::ranges::count_if(must(list_directory(directory.get())), [&](const DirEntry& entry) {
    return !inheritable_only || ::fcntl(std::stoi(entry.name), F_GETFD) == 0;
  });
}

}  // namespace

TEST_CASE("a tunnel carries early bytes, and each direction ends by itself") {
  Rig rig;
  const Peer client = rig.send(cat("CONNECT ", rig.site, " HTTP/1.1\r\n\r\nearly"));
  client.half_close();
  Peer server = rig.server.accept();
  CHECK(server.read_to_end() == "early");
  server.send("late");
  server.socket.reset();
  CHECK(client.read_to_end() == cat(kEstablished, "late"));
  CHECK(rig.lookups == 1);
  CHECK(rig.network->denials().empty());
}

TEST_CASE("bulk data passes both ways at once, and no descriptor stays behind") {
  Rig rig;
  rig.start();
  const std::size_t before = count_descriptors(false), inheritable = count_descriptors(true);
  {
    const auto ends = rig.tunnel();
    const std::string data = noise(24 << 20);
    const auto pour = [&](const Peer& peer) {
      peer.send(data);
      peer.half_close();
    };
    const std::jthread up([&] { pour(ends.first); }), down([&] { pour(ends.second); });
    CHECK((ends.second.read_to_end() == data));
    CHECK(count_descriptors(true) == inheritable);
    CHECK((ends.first.read_to_end() == data));
  }
  CHECK(eventually([&] { return count_descriptors(false) == before; }));
}

TEST_CASE("a broken connection is passed on as broken, and raises no SIGPIPE") {
  std::signal(SIGPIPE, SIG_DFL);
  Rig rig;
  auto ends = rig.tunnel();
  SUBCASE("by the server") {
    ends.second.send("half");
    ends.second.reset();
    CHECK(ends.first.read_to_end() == "half<reset>");
  }
  SUBCASE("by the client, in the middle of a download") {
    const std::jthread down([&] { ends.second.send(noise(64 << 20)); });
    CHECK(ends.first.read(4 << 20).size() == 4 << 20);
    ends.first.half_close();
    ends.first.socket.reset();
  }
}

TEST_CASE("a host that was not granted gets a 403 with the flag, and is not looked up") {
  Rig rig;
  const std::string answer = rig.connect("other.test:443").read_to_end();
  CHECK(answer.starts_with("HTTP/1.1 403 "));
  CHECK(answer.ends_with("--allow-host other.test\n"));
  CHECK(rig.send("GET http://site.test:1/ HTTP/1.1\r\n\r\n").read_to_end().ends_with("--allow-host site.test:1\n"));
  CHECK(rig.lookups == 0);
  CHECK(rig.network->denials() == std::vector<Denial>{{Denial::Kind::host, "connect", "other.test:443"},
                                                      {Denial::Kind::host, "connect", "site.test:1"}});
}

TEST_CASE("a granted name that leads to the loopback is refused") {
  Rig rig;
  rig.grants = {rig.site};
  const Listener upstream;
  SUBCASE("directly") {}
  SUBCASE("before an upstream proxy") { rig.environment["HTTPS_PROXY"] = cat("127.0.0.1:", upstream.port); }
  const std::string answer = rig.connect(rig.site).read_to_end();
  CHECK(answer.starts_with("HTTP/1.1 403 "));
  CHECK(contains(answer, cat("--allow-host 127.0.0.1:", rig.server.port)));
  CHECK_FALSE(rig.server.has_caller());
  CHECK_FALSE(upstream.has_caller());
}

TEST_CASE("of a name's addresses only the allowed ones are dialled, in turn") {
  Rig rig;
  rig.lookup = [](const std::string&) { return net::Addresses{net::kLoopback4, net::kLoopback6, net::kLoopback4}; };
  rig.grants = {rig.site, cat("[::1]:", rig.server.port)};
  CHECK(rig.connect(rig.site).read_head().starts_with("HTTP/1.1 502 "));
  CHECK_FALSE(rig.server.has_caller());

  rig.lookup = [](const std::string&) { return net::Addresses{net::kLoopback6, net::kLoopback4}; };
  rig.grants = {rig.site, cat("localhost:", rig.server.port)};
  rig.start();
  rig.tunnel();
}

TEST_CASE("with a token, a client without it gets nothing") {
  Rig rig;
  rig.token = "token";
  for (const auto* fields : {"", "Proxy-Authorization: Basic YmVuZWF0aDp0b2tlbQ==\r\n"}) {
    const std::string answer = rig.connect(rig.site, fields).read_to_end();
    CHECK(answer.starts_with("HTTP/1.1 407 "));
    CHECK(contains(answer, "Proxy-Authenticate: Basic"));
  }
  CHECK(rig.lookups == 0);
  CHECK(rig.connect(rig.site, "Proxy-Authorization: Basic YmVuZWF0aDp0b2tlbg==\r\n").read_head() == kEstablished);
}

TEST_CASE("one plain request passes, with the checked Host, and nothing that follows it") {
  Rig rig;
  std::string sent, passed;
  SUBCASE("no body") { sent = "\r\n", passed = "Connection: close\r\n\r\n"; }
  SUBCASE("a counted body") {
    sent = "Content-Length: 3000000\r\n\r\n" + noise(3000000);
    passed = "Content-Length: 3000000\r\nConnection: close\r\n\r\n" + noise(3000000);
  }
  SUBCASE("a chunked body") {
    sent = "Transfer-Encoding: Chunked\r\n\r\n00A;x\r\n0123456789\r\n0\r\nHost: other.test\r\n\r\n";
    passed = "Transfer-Encoding: chunked\r\nConnection: close\r\n\r\na\r\n0123456789\r\n0\r\n\r\n";
  }
  SUBCASE("an upgrade that the server declines") {
    sent = "Upgrade: websocket\r\n\r\n", passed = "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
  }
  const Peer client = rig.send(cat("POST http://", rig.site, "/p HTTP/1.1\r\nHost: other.test\r\n"));
  const std::jthread sender([&] {
    client.send(sent + "GET http://other.test/ HTTP/1.1\r\nHost: other.test\r\n\r\n");
    client.half_close();
  });
  const Peer server = rig.server.accept();
  server.send("HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nok");
  CHECK((server.read_to_end() == cat("POST /p HTTP/1.1\r\nHost: ", rig.site, "\r\n", passed)));
  server.half_close();
  CHECK(client.read_to_end() == "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok");
}

TEST_CASE("100-continue and streamed responses are not held back") {
  Rig rig;
  const Peer client =
      rig.send(cat("PUT http://", rig.site, " HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n"));
  const Peer server = rig.server.accept();
  CHECK(contains(server.read_head(), "Expect: 100-continue"));
  server.send("HTTP/1.1 100 Continue\r\n\r\n");
  CHECK(client.read_head() == "HTTP/1.1 100 Continue\r\n\r\n");
  client.send("x");
  CHECK(server.read(1) == "x");
  server.send("HTTP/1.1 200 OK\r\n\r\ndata: 1\n\n");
  CHECK(client.read_through("data: 1\n\n").starts_with("HTTP/1.1 200 OK"));
  server.send("data: 2\n\n");
  CHECK(client.read(9) == "data: 2\n\n");
}

TEST_CASE("a WebSocket is two-way once the server has agreed") {
  Rig rig;
  const Peer client = rig.send(cat("GET http://", rig.site, "/ HTTP/1.1\r\nUpgrade: WebSocket\r\n\r\n"));
  const Peer server = rig.server.accept();
  server.read_head();
  server.send("HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\nhello");
  CHECK(client.read_through("hello") ==
        "HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\nhello");
  client.send("frame");
  CHECK(server.read(5) == "frame");
}

TEST_CASE("bad input gets an answer and reaches no server") {
  Rig rig;
  const std::string start = cat("GET http://", rig.site, "/ HTTP/1.1\r\n");
  for (const std::string& request : {start + "X: " + std::string(70000, 'x'), start + "X\r\n\r\n", "\26\3\1\n\n"s}) {
    CHECK(rig.send(request).read_to_end().starts_with("HTTP/1.1 400 "));
  }
  CHECK_FALSE(rig.server.has_caller());

  const Peer client = rig.send(start + "Transfer-Encoding: chunked\r\n\r\n1\r\nxGET / HTTP/1.1\r\n\r\n");
  CHECK(rig.server.accept().read_to_end().ends_with("\r\n\r\n1\r\nx<reset>"));
}

TEST_CASE("an upstream proxy gets its credentials, and the client never does") {
  Rig rig;
  rig.grants = {"far.test"};
  rig.environment["ALL_PROXY"] = cat("http://me:secret@127.0.0.1:", rig.server.port);
  const std::string credentials = "Proxy-Authorization: Basic bWU6c2VjcmV0\r\n";
  const auto check_refusal = [](const Peer& client, const Peer& upstream, const std::string& request) {
    upstream.send("HTTP/1.1 407 No\r\n\r\n" + request);
    const std::string answer = client.read_to_end();
    CHECK(answer.starts_with("HTTP/1.1 502 "));
    CHECK(contains(answer, "407"));
    CHECK_FALSE(contains(answer, "bWU6"));
  };

  SUBCASE("a tunnel") {
    const Peer client = rig.connect("far.test:443");
    const Peer upstream = rig.server.accept();
    const std::string request = upstream.read_head();
    CHECK(request == cat("CONNECT far.test:443 HTTP/1.1\r\nHost: far.test:443\r\n", credentials, "\r\n"));
    SUBCASE("made") {
      upstream.send("HTTP/1.0 200 Fine\r\nVia: x\r\n\r\nbanner");
      CHECK(client.read_through("banner") == cat(kEstablished, "banner"));
    }
    SUBCASE("refused") { check_refusal(client, upstream, request); }
  }
  SUBCASE("a plain request") {
    const Peer client = rig.send("GET http://far.test/p HTTP/1.1\r\nProxy-Authorization: Basic eA==\r\n\r\n");
    const Peer upstream = rig.server.accept();
    const std::string request = upstream.read_head();
    CHECK(request ==
          cat("GET http://far.test/p HTTP/1.1\r\nHost: far.test\r\n", credentials, "Connection: close\r\n\r\n"));
    check_refusal(client, upstream, request);
  }
  SUBCASE("a host that was not granted") {
    CHECK(rig.connect("other.test:443").read_head().starts_with("HTTP/1.1 403 "));
    CHECK_FALSE(rig.server.has_caller());
  }
}

TEST_CASE("an upstream proxy may speak SOCKS5") {
  Rig rig;
  rig.grants = {"far.test"};
  rig.environment["ALL_PROXY"] = cat("socks5://me:pw@127.0.0.1:", rig.server.port);
  const Peer client = rig.connect("far.test:443");
  const Peer upstream = rig.server.accept();
  CHECK(upstream.read(4) == "\5\2\0\2"s);
  upstream.send("\5\2");
  CHECK(upstream.read(7) == "\1\2me\2pw");
  upstream.send("\1\0"s);
  CHECK(upstream.read(15) == "\5\1\0\3\10far.test\1\273"s);
  upstream.send("\5\0\0\1\0\0\0\0\0\0banner"s);
  CHECK(client.read_through("banner") == cat(kEstablished, "banner"));
}

TEST_CASE("dropping the network waits for no lookup and no open connection") {
  Rig rig;
  const auto stage = std::make_shared<std::atomic<int>>(0);
  rig.lookup = [stage](const std::string&) {
    *stage = 1;
    stage->wait(1);
    return net::Addresses{};
  };
  const Peer silent = rig.send(""), open = rig.connect(rig.grants[1]), waiting = rig.connect(rig.site);
  CHECK(open.read_head() == kEstablished);
  REQUIRE(eventually([&] { return *stage == 1; }));
  rig.network.reset();
  CHECK(open.read_to_end().empty());
  CHECK_FALSE(Peer::connect(rig.port).socket);
  *stage = 2;
  stage->notify_one();
}

TEST_CASE("connections past the limit wait for their turn") {
  Rig rig;
  rlimit before{};
  ::getrlimit(RLIMIT_NOFILE, &before);
  const rlimit low{64, before.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &low);
  rig.start();
  ::setrlimit(RLIMIT_NOFILE, &before);

  std::vector<std::pair<Peer, Peer>> open(16);
  for (auto& ends : open) ends = rig.tunnel();
  const Peer late = rig.connect(rig.site);
  std::this_thread::sleep_for(100ms);
  CHECK_FALSE(rig.server.has_caller());
  open.pop_back();
  CHECK(late.read_head() == kEstablished);
}

TEST_CASE("an allowed port leads to the host's, and what was sent last still arrives") {
  Listener inside, host;
  std::optional<Running> network;
  network.emplace(net::ProxySetup{}, net::Entrance{{EntranceKind::allowed_port, host.port}, std::move(inside.socket)});
  Peer::connect(inside.port).send("last words");
  network.reset();
  CHECK(host.accept().read_to_end() == "last words");
}
