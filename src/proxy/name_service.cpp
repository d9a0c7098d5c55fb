#include "proxy/name_service.hpp"

#include <sys/utsname.h>

#include <algorithm>

#include "common/base/text.hpp"
#include "common/net/proxy_protocol.hpp"

namespace beneath::net {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatience = 30s;
constexpr std::uint32_t kAliases = 1U << (32 - kAliasBits);
constexpr std::size_t kMostNames = kAliases / 2;
constexpr std::size_t kRefusalsKept = 64;

Address alias_numbered(std::uint32_t number) {
  Address alias = kAliasNetwork;
  for (auto byte = alias.bytes.rbegin(); number != 0; ++byte, number >>= 8) *byte |= static_cast<std::uint8_t>(number);
  return alias;
}

bool is_own_host_name(const std::string& name) {
  utsname system{};
  return ::uname(&system) == 0 && ascii_lower(system.nodename) == name;
}

}  // namespace

NameService::NameService(const Proxy& proxy, std::vector<std::string> search)
    : proxy_(proxy), search_(std::move(search)) {
  // A client may still hold what an earlier proxy answered.
  for (const HostGrant& grant : proxy.grants) {
    if (!grant.subdomains && !grant.endpoint.address) alias_for(grant.endpoint.host);
  }
}

std::string NameService::answer(std::string_view message, const Event& stop) {
  const auto query = parse_dns_query(message);
  if (!query) return "";
  const std::string& name = query->name;
  if (Endpoint{name}.is_localhost()) {
    return dns_answer(*query, DnsStatus::ok, query->wants_ipv4 ? std::optional(kLoopback4) : std::nullopt);
  }
  const auto target = granted_endpoint(proxy_.grants, name);
  const std::string as_typed = without_search_domain(name);
  // The client will ask for that one next.
  const bool on_the_way =
      granted_endpoint(proxy_.grants, as_typed) && (!target || as_typed.find('.') != std::string::npos);
  if (!target || on_the_way) {
    if (query->wants_ipv4 && !on_the_way && !name.empty()) report(name, as_typed);
    return dns_answer(*query, DnsStatus::no_such_name);
  }
  if (!query->wants_ipv4) return dns_answer(*query, DnsStatus::ok);

  // The user's own proxy may know names that this machine does not.
  if (!proxy_.routes.to(*target, true).value_or(std::nullopt) && !proxy_.speaks_http_upstream({name, {}, 80})) {
    const auto found = resolve(*target, proxy_.resolver, stop, Clock::now() + kPatience);
    if (!found) {
      return dns_answer(*query,
                        found.error().code == Code::not_found ? DnsStatus::no_such_name : DnsStatus::server_failure);
    }
  }
  const auto alias = alias_for(name);
  return dns_answer(*query, alias ? DnsStatus::ok : DnsStatus::server_failure, alias);
}

std::optional<std::string> NameService::name_behind(const Address& alias) {
  const std::uint32_t number = (alias.bytes[13] << 16 | alias.bytes[14] << 8 | alias.bytes[15]) % kAliases;
  const std::lock_guard lock(mutex_);
  const auto entry = names_.find(number);
  return is_alias(alias) && entry != names_.end() ? std::optional(entry->second) : std::nullopt;
}

// By a hash of the name, so that it is the same in every run and after a restart.
std::optional<Address> NameService::alias_for(const std::string& name) {
  const std::lock_guard lock(mutex_);
  for (std::uint32_t number = std::hash<std::string>{}(name) % kAliases;; number = (number + 1) % kAliases) {
    const Address alias = alias_numbered(number);
    // Some programs take the first and the last for a network's and a broadcast address.
    if (alias.bytes.back() == 0 || alias.bytes.back() == 255 || alias == kOwnAddress) continue;
    if (!names_.contains(number) && names_.size() >= kMostNames) return std::nullopt;
    if (names_.try_emplace(number, name).first->second == name) return alias;
  }
}

// The shortest; empty if the name ends in no search domain.
std::string NameService::without_search_domain(const std::string& name) const {
  std::size_t longest = 0;
  for (const std::string& domain : search_) {
    if (name.ends_with('.' + domain)) longest = std::max(longest, domain.size() + 1);
  }
  return longest == 0 ? "" : name.substr(0, name.size() - longest);
}

void NameService::report(const std::string& name, const std::string& as_typed) {
  // Many programs ask for it in passing, and do without.
  if (is_own_host_name(name) || (!as_typed.empty() && is_own_host_name(as_typed))) return;
  {
    const std::lock_guard lock(mutex_);
    if (std::ranges::count(refused_lately_, as_typed) > 0) return;
    refused_lately_.push_back(name);
    if (refused_lately_.size() > kRefusalsKept) refused_lately_.pop_front();
  }
  proxy_.on_denial(
      {Denial::Kind::host, "look up", name, "not an allowed host; add :PORT for a port other than 443 and 80"});
}

}  // namespace beneath::net
