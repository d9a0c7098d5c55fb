// The sandbox's name server and the files of a lookup, as functions. Names are never looked up.
#include "common/base/text.hpp"
#include "common/net/name_files.hpp"
#include "common/net/proxy_protocol.hpp"
#include "proxy/name_service.hpp"
#include "tests/support/fixture.hpp"

using namespace beneath;
using namespace beneath::net;
using namespace beneath::test;
using namespace std::literals;

namespace {

using Names = std::vector<std::string>;

constexpr std::string_view kHeader = "id\1\0\0\1\0\0\0\0\0\0"sv;

std::string query_for(std::string_view name, char type = 1) {
  std::string query(kHeader);
  for (const std::string_view label : split(name, '.')) query += cat(static_cast<char>(label.size()), label);
  return cat(query, "\0\0"sv, type, "\0\1"sv);
}

struct NamesRig {
  Names looked_up, reported;
  Proxy proxy{{},
              "",
              Routes([](const std::string&) { return ""; }),
              [this](const std::string& name) -> Result<Addresses> {
                looked_up.push_back(name);
                if (name.starts_with("gone.")) return fail(Code::not_found, "no such name");
                if (name.starts_with("later.")) return fail(Code::io_error, "no answer");
                return Addresses{kLoopback4};
              },
              [this](const Denial& denial) { reported.push_back(denial.target); }};
  std::optional<NameService> service;
  Event stop = must(Event::make());

  explicit NamesRig(const Names& grants, const Names& search = {}) {
    for (const std::string& grant : grants) proxy.grants.push_back(must(HostGrant::parse(grant)));
    service.emplace(proxy, search);
  }
  DnsStatus status(std::string_view name, char type = 1) {
    return static_cast<DnsStatus>(service->answer(query_for(name, type), stop).at(3) & 0xf);
  }
  Address address(std::string_view name) {
    const std::string answer = service->answer(query_for(name), stop);
    REQUIRE(answer.at(7) == 1);
    return Address::from_v4(&answer[answer.size() - 4]);
  }
};

}  // namespace

TEST_CASE("an answer repeats the question as it was spelled, and drops what followed it") {
  std::string message = query_for("Site.Test") + "\0\0\x29\4\0\0\0\0\0\0\0"s;
  message[11] = 1;
  const DnsQuery query = parse_dns_query(message).value();
  CHECK(query.name == "site.test");
  CHECK(dns_answer(query, DnsStatus::ok, kLoopback4) ==
        "id\x81\x80\0\1\0\1\0\0\0\0\4Site\4Test\0\0\1\0\1\xc0\x0c\0\1\0\1\0\0\0\1\0\4\x7f\0\0\1"s);
  CHECK(dns_answer(query, DnsStatus::no_such_name) == "id\x81\x83\0\1\0\0\0\0\0\0\4Site\4Test\0\0\1\0\1"s);
}

TEST_CASE("what is no ordinary query gets no answer, and what is no host's name matches no grant") {
  const std::string good = query_for("site.test");
  for (std::size_t size = 0; size < good.size(); ++size) CHECK_FALSE(parse_dns_query(good.substr(0, size)));
  CHECK_FALSE(parse_dns_query(dns_answer(parse_dns_query(good).value(), DnsStatus::ok)));
  CHECK_FALSE(parse_dns_query(cat(kHeader, "\xc0\x0c\0\1\0\1"sv)));
  CHECK_FALSE(parse_dns_query(query_for(join(Names(130, "a"), "."))));
  for (const std::string_view odd : {"\x09site.test\0"sv, "\4site\7test:80\0"sv, "\2a\n\0"sv, "\0011\0"sv, "\0"sv}) {
    CHECK(parse_dns_query(cat(kHeader, odd, "\0\1\0\1"sv)).value().name.empty());
  }
}

TEST_CASE("each granted name has an alias of its own, and no other name is looked up") {
  NamesRig rig({"site.test:22", "*.wild.test"});
  CHECK(rig.status("other.test") == DnsStatus::no_such_name);
  CHECK(rig.status("wild.test") == DnsStatus::no_such_name);
  CHECK(rig.status("1.0.0.127.in-addr.arpa", 12) == DnsStatus::no_such_name);
  CHECK(rig.status("site.test", 28) == DnsStatus::ok);
  CHECK(rig.address("app.localhost") == kLoopback4);
  CHECK(rig.looked_up.empty());
  CHECK(rig.reported == Names{"other.test", "wild.test"});

  // Enough for some hashes to collide.
  for (int index = 0; index < 1000; ++index) {
    const std::string name = cat("h", index, ".wild.test");
    const Address alias = rig.address(name);
    CHECK((is_alias(alias) && rig.service->name_behind(alias) == name));
  }
  CHECK(rig.status("gone.wild.test") == DnsStatus::no_such_name);
  CHECK(rig.status("later.wild.test") == DnsStatus::server_failure);
  CHECK(NamesRig({"site.test:22"}).service->name_behind(rig.address("site.test")) == "site.test");
  CHECK_FALSE(rig.service->name_behind(kOwnAddress));
}

TEST_CASE("a name with a search domain on its end is not reported for the one that was typed") {
  NamesRig rig({"site.test", "db", "*.corp.test"}, {"lan.test", "corp.test"});
  for (const char* name : {"site.test.lan.test", "site.test.corp.test", "db.lan.test", "other.test",
                           "other.test.lan.test", "wiki.lan.test"}) {
    CHECK(rig.status(name) == DnsStatus::no_such_name);
  }
  CHECK(rig.reported == Names{"other.test", "wiki.lan.test"});
  CHECK(rig.status("db.corp.test") == DnsStatus::ok);
}

TEST_CASE("resolv.conf and the hosts file are read as people write them") {
  const auto config = ResolverConfig::parse(
      "# nameserver 1.1.1.1\r\nnameserver\t10.0.0.1 # ours\r\nnameserver fe80::1%eth0\nnameserver 10.0.0.1\n"
      "nameserver\ndomain old.test\nsearch  Corp.Test. lan .\n");
  CHECK(config.servers == std::vector{Address::parse("10.0.0.1").value(), Address::parse("fe80::1").value()});
  CHECK(config.search == Names{"corp.test", "lan"});
  CHECK(ResolverConfig::parse("").servers == std::vector{kLoopback4});
  CHECK(names_in_hosts("127.0.0.1\tA b # c\r\n::1 d\n#127.0.0.1 e\n127.0.0.1 f", kLoopback4) == Names{"a", "b", "f"});
}
