#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "proxy/dns.hpp"
#include "proxy/proxy.hpp"

namespace beneath::net {

// The sandbox's name server. It gives each granted name an alias address, so that a later connect says which name is
// meant. Safe for concurrent use.
class NameService {
 public:
  // `search` holds the domains that clients append to a name.
  NameService(const Proxy& proxy, std::vector<std::string> search);

  // Empty if the query deserves no answer.
  std::string answer(std::string_view message, const Event& stop);
  std::optional<std::string> name_behind(const Address& alias);

 private:
  std::optional<Address> alias_for(const std::string& name);
  std::string without_search_domain(const std::string& name) const;
  void report(const std::string& name, const std::string& as_typed);

  const Proxy& proxy_;
  const std::vector<std::string> search_;
  std::mutex mutex_;
  std::map<std::uint32_t, std::string> names_;  // By the number of their alias.
  std::deque<std::string> refused_lately_;
};

}  // namespace beneath::net
