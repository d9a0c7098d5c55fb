#include "common/net/name_files.hpp"

#include <algorithm>
#include <span>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace beneath::net {
namespace {

// Calls `take` with the first word and the other words of each line.
void for_each_entry(std::string_view text,
                    const std::function<void(std::string_view, std::span<const std::string_view>)>& take) {
  for (const std::string_view whole : split(text, '\n')) {
    std::string line(whole.substr(0, whole.find_first_of("#;")));
    std::ranges::replace_if(line, [](char c) { return c == '\t' || c == '\r'; }, ' ');
    const auto words = split(line, ' ');
    if (words.size() > 1) take(words[0], std::span(words).subspan(1));
  }
}

std::optional<Address> without_zone(std::string_view text) { return Address::parse(text.substr(0, text.find('%'))); }

std::vector<std::string> names_among(std::span<const std::string_view> words) {
  std::vector<std::string> names;
  for (const std::string_view word : words) {
    if (auto name = Endpoint::parse(word); name && !name->address) names.push_back(std::move(name->host));
  }
  return names;
}

}  // namespace

ResolverConfig ResolverConfig::parse(std::string_view text) {
  ResolverConfig config;
  for_each_entry(text, [&](std::string_view key, std::span<const std::string_view> values) {
    if (key == "search" || key == "domain") config.search = names_among(values);
    const auto server = key == "nameserver" ? without_zone(values[0]) : std::nullopt;
    if (server && std::ranges::count(config.servers, *server) == 0) config.servers.push_back(*server);
  });
  if (config.servers.empty()) config.servers = {kLoopback4};
  return config;
}

ResolverConfig ResolverConfig::of_this_machine() {
  return parse(read_file(AT_FDCWD, "/etc/resolv.conf", 1 << 16).value_or(""));
}

std::vector<std::string> names_in_hosts(std::string_view text, const Address& address) {
  std::vector<std::string> names;
  for_each_entry(text, [&](std::string_view first, std::span<const std::string_view> others) {
    if (without_zone(first) == address) std::ranges::move(names_among(others), std::back_inserter(names));
  });
  return names;
}

}  // namespace beneath::net
