// The pure parts: addresses, grants, routes and HTTP. Nothing here opens a socket.
#include <map>
#include <random>

#include "common/base/text.hpp"
#include "common/net/grants.hpp"
#include "proxy/http.hpp"
#include "proxy/upstream.hpp"
#include "tests/support/fixture.hpp"

using namespace beneath;
using namespace beneath::net;
using namespace beneath::test;
using namespace std::literals;

namespace {

HostGrants grants_of(std::string_view list) {
  HostGrants grants;
  for (const std::string_view text : split(list, ' ')) grants.push_back(must(HostGrant::parse(text)));
  return grants;
}

Endpoint at(std::string_view text) { return Endpoint::parse(text).value(); }

std::string route(const std::map<std::string, std::string>& environment, std::string_view target, bool tunnel = true) {
  const Routes routes([&](const std::string& name) { return environment.contains(name) ? environment.at(name) : ""; });
  const auto upstream = routes.to(at(target), tunnel);
  return !upstream ? upstream.error().message : *upstream ? (*upstream)->endpoint.text() : "direct";
}

}  // namespace

TEST_CASE("every spelling of an address has the same scope") {
  const std::map<Scope, std::string_view> cases{
      {Scope::loopback,
       "127.0.0.1 127.255.255.254 127.1 127.0.1 2130706433 0x7f000001 0X7F.0.0.1 0177.0.0.01 017700000001 ::1 "
       "0:0:0:0:0:0:0:1 ::ffff:127.0.0.1 ::FFFF:7f00:1"},
      {Scope::link_local,
       "169.254.0.1 169.254.169.254 0xa9fea9fe 168.63.129.16 fe80::1 febf::1 ::ffff:169.254.169.254 "
       "64:ff9b::169.254.169.254 2002:a9fe:a9fe::1"},
      {Scope::private_use,
       "10.0.0.0 10.255.255.255 012.1 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.0 100.127.255.255 fc00::1 "
       "fd00:ec2::254 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:c0a8:101::"},
      {Scope::multicast, "224.0.0.1 239.255.255.255 ff02::1"},
      {Scope::reserved,
       "0 0.0.0.0 0.1.2.3 :: ::ffff:0.0.0.0 255.255.255.255 240.0.0.1 192.0.0.192 198.18.0.1 198.19.255.255 "
       "203.0.113.1 ::127.0.0.1 ::8.8.8.8 ::ffff:0:127.0.0.1 64:ff9b::127.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1 "
       "2001:db8::1 100::1"},
      {Scope::global,
       "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 172.15.255.255 172.32.0.0 "
       "169.253.255.255 192.169.0.0 223.255.255.255 ::ffff:8.8.8.8 64:ff9b::8.8.8.8 2002:808:808::1 2001:4860::1 "
       "2606:4700::1111"},
  };
  for (const auto& [scope, addresses] : cases) {
    for (const std::string_view text : split(addresses, ' ')) {
      INFO(text);
      CHECK(name_of(scope_of(Address::parse(text).value())) == name_of(scope));
    }
  }
}

TEST_CASE("a host has one spelling, and a doubtful one is refused") {
  CHECK(at("Example.COM.:443").text() == "example.com:443");
  CHECK(at("0x7f.1:80").text() == "127.0.0.1:80");
  CHECK(at("[::FFFF:127.0.0.1]:80").text() == "127.0.0.1:80");
  CHECK(at("[0::1]:80").text() == "[::1]:80");
  CHECK(at("::1").text() == "[::1]");
  for (const std::string_view text : {""sv,
                                      "."sv,
                                      ":80"sv,
                                      "a:"sv,
                                      "a:0"sv,
                                      "a:65536"sv,
                                      "a:+80"sv,
                                      "a..b"sv,
                                      ".a"sv,
                                      "a.."sv,
                                      "a b"sv,
                                      "a\0.b"sv,
                                      "127.0.0.1\0.b"sv,
                                      "127.0.0.1 b"sv,
                                      "u@a"sv,
                                      "a/b"sv,
                                      "a\\b"sv,
                                      "a%2eb"sv,
                                      "[a]"sv,
                                      "[a]:80"sv,
                                      "[::1"sv,
                                      "[fe80::1%eth0]:80"sv,
                                      "1.2.3.4.5"sv,
                                      "256.0.0.1"sv,
                                      "a.0x7f"sv,
                                      "08.0.0.1"sv,
                                      "bücher.example"sv}) {
    INFO(printable(text));
    CHECK_FALSE(Endpoint::parse(text));
  }
  CHECK_FALSE(Endpoint::parse(std::string(64, 'g') + ".example"));
}

TEST_CASE("a grant names whole labels and its ports") {
  const HostGrants grants = grants_of("Example.com *.wild.test only.test:8443 [2606:4700::1]");
  for (const auto* target : {"example.com:443", "EXAMPLE.com.:80", "a.wild.test:443", "a.b.wild.test:80",
                             "only.test:8443", "[2606:4700:0::1]:443"}) {
    CHECK_MESSAGE(names(grants, at(target)), std::string(target));
  }
  for (const auto* target : {"example.com:22", "a.example.com:443", "aexample.com:443", "example.com.evil.test:443",
                             "wild.test:443", "notwild.test:443", "only.test:443", "[2606:4700::2]:443"}) {
    CHECK_MESSAGE(!names(grants, at(target)), std::string(target));
  }
}

TEST_CASE("a mistaken grant is told what to write") {
  const auto advice = [](std::string_view text) { return HostGrant::parse(text).error().message; };
  CHECK(contains(advice("*"), "--net all"));
  CHECK(contains(advice("https://example.com"), "without a scheme"));
  CHECK(contains(advice("8080"), "--allow-port"));
  for (const auto* text : {"", "*.", "a.*.com", "*example.com", "*.1.2.3.4", "010.0.0.1", "a:99999", "10.0.0.0/8"}) {
    CHECK_MESSAGE(!HostGrant::parse(text), std::string(text));
  }
}

TEST_CASE("an address that is not global needs a grant of its own") {
  const auto may = [](std::string_view grants, std::string_view target, std::string_view address) {
    return may_dial(grants_of(grants), at(target), Address::parse(address).value());
  };
  CHECK(may("a.test", "a.test:443", "1.1.1.1"));
  CHECK(may("a.test 10.0.0.5", "a.test:443", "::ffff:10.0.0.5"));
  CHECK(may("a.test localhost", "a.test:443", "127.0.0.1"));
  CHECK(may("localhost:81", "localhost:81", "::1"));
  CHECK_FALSE(may("a.test", "a.test:443", "127.0.0.1"));
  CHECK_FALSE(may("a.test", "a.test:443", "169.254.169.254"));
  CHECK_FALSE(may("a.test 10.0.0.5", "a.test:443", "10.0.0.6"));
  CHECK_FALSE(may("a.test 10.0.0.5:81", "a.test:443", "10.0.0.5"));
  CHECK_FALSE(may("a.test localhost:81", "a.test:443", "127.0.0.1"));
  CHECK_FALSE(may("a.test localhost", "a.test:443", "0.0.0.0"));
  CHECK_FALSE(may("a.test localhost", "a.test:443", "10.0.0.5"));
  CHECK_FALSE(may("a.test localhost", "a.test:443", "64:ff9b::127.0.0.1"));
}

TEST_CASE("the user's proxy variables choose the route") {
  CHECK(route({}, "a.test:443") == "direct");
  CHECK(route({{"HTTPS_PROXY", "http://p:1/"}, {"ALL_PROXY", "q:2"}}, "a.test:443") == "p:1");
  CHECK(route({{"HTTPS_PROXY", "http://p:1/"}, {"ALL_PROXY", "q:2"}}, "a.test:80", false) == "q:2");
  CHECK(route({{"HTTP_PROXY", "p:1"}, {"http_proxy", "socks5h://q"}}, "a.test:80", false) == "q:1080");
  CHECK(route({{"HTTPS_PROXY", "p:1"}}, "localhost:443") == "direct");
  CHECK(route({{"HTTPS_PROXY", "p:1"}, {"no_proxy", "*"}}, "a.test:443") == "direct");

  const std::map<std::string, std::string> exempting{{"HTTPS_PROXY", "p:1"},
                                                     {"NO_PROXY", "a.test, .b.test,c.test:81,10.0.0.0/9,fd00::/8"}};
  for (const auto* target : {"a.test:1", "x.a.test:1", "x.b.test:1", "c.test:81", "10.127.0.1:1", "[fd00::1]:1"}) {
    CHECK_MESSAGE(route(exempting, target) == "direct", std::string(target));
  }
  for (const auto* target : {"xa.test:1", "c.test:82", "10.128.0.1:1"}) CHECK(route(exempting, target) == "p:1");

  for (const auto* url : {"https://me:secret@p:1", "http://me:secret@p:x", "me:secret"}) {
    const std::string message = route({{"HTTPS_PROXY", url}}, "a.test:443");
    CHECK(contains(message, "cannot use HTTPS_PROXY"));
    CHECK_FALSE(contains(message, "secret"));
  }
  CHECK(fields_for(must(Upstream::parse("http://me%40corp:p%3A@ss@p:1"))) ==
        "Proxy-Authorization: Basic bWVAY29ycDpwOkBzcw==\r\n");
}

TEST_CASE("a request is written afresh") {
  const Request request = must(parse_request(
      "POST HTTP://A.test:81?q#f HTTP/1.1\nHost: b.test\r\nhost: c.test\r\nProxy-Authorization: basic eA==\r\n"
      "Connection: Upgrade, Content-Length\r\nUpgrade: h2c\r\nX-Kept: a:b\r\ncontent-length: 03\r\n\r\n"));
  CHECK(request.credentials == "eA==");
  CHECK(forwarded_head(request) ==
        "POST /?q HTTP/1.1\r\nHost: a.test:81\r\nX-Kept: a:b\r\nContent-Length: 3\r\nConnection: close\r\n\r\n");
}

TEST_CASE("a request that could be read in two ways is refused") {
  for (const auto* line :
       {"GET / HTTP/1.1", "GET https://a/ HTTP/1.1", "GET http://a@b/ HTTP/1.1", "GET http:/// HTTP/1.1",
        "GET http://a\\@b/ HTTP/1.1", "GET http://a/ b HTTP/1.1", "GET http://a/\tb HTTP/1.1", "CONNECT a HTTP/1.1",
        "PRI * HTTP/2.0", "TRACE http://a/ HTTP/1.1", ""}) {
    CHECK_MESSAGE(!parse_request(cat(line, "\r\n\r\n")), std::string(line));
  }
  for (const auto* fields :
       {"Content-Length: 1\r\nContent-Length: 2", "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Content-Length: +1", "Content-Length: 1, 1", "Content-Length: 99999999999999999999",
        "Transfer-Encoding: gzip, chunked", "Host : b", "X: 1\r\n Host: b", "X: 1\rHost: b", "no colon"}) {
    CHECK_MESSAGE(!parse_request(cat("POST http://a/ HTTP/1.1\r\n", fields, "\r\n\r\n")), std::string(fields));
  }
  CHECK(parse_chunk_size("1aF ;x=y\r\n") == 0x1af);
  for (const auto* line : {"\r\n", "0x1\r\n", "-1\r\n", "10000000000000000\r\n"}) CHECK_FALSE(parse_chunk_size(line));
}

TEST_CASE("whatever is accepted is passed on with one Host, the checked one") {
  const auto pieces = std::to_array<std::string_view>(
      {"\r", "\n", "\r\n", " ", "\t", ":", "@", "/", "#", "\0"sv, "Host: b", "\nhOsT:b\n", "[", "]", ".", "0"});
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string text = "GET http://a.test:81/p HTTP/1.1\r\nHost: b\r\nAccept: */*\r\n\r\n";
    for (auto edits = 1 + random() % 3; edits > 0; --edits) {
      text.replace(random() % text.size(), random() % 2, pieces.at(random() % pieces.size()));
    }
    const auto request = parse_request(text);
    if (!request) continue;
    ++accepted;
    const std::string head = ascii_lower(forwarded_head(*request));
    INFO(printable(text));
    REQUIRE(head.find("\nhost:") == head.rfind("\nhost:"));
    REQUIRE(head.find("\r\n\r\n") == head.size() - 4);
    REQUIRE(must(parse_request(forwarded_head(*request, ""))).target.text() == request->target.text());
  }
  CHECK(accepted > 300);
}
