#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/plan/file_request.hpp"
#include "launcher/gateway/approvals.hpp"
#include "launcher/gateway/gateway.hpp"

namespace beneath {

// One call's way through the gateway. Everything that the call would touch is put first and settled afterwards, so that
// nobody is asked about a call that another rule denies.
class Clearance {
 public:
  Clearance(const PermissionGateway& gateway, std::string_view tool, const std::string& root)
      : gateway_(gateway), tool_(tool), root_(root) {}

  void add(std::string_view action, const std::string& target);
  // All that lies below the directory `from` now, judged as if it lay below `at`.
  Result<> add_tree(std::string_view action, const std::string& from, const std::string& at);
  Result<> settle(Approvals& approvals, const CallOptions& options) const;

  // The refusal, if a rule denies this outright.
  Result<> unless_denied(std::string_view action, const std::string& target) const;
  // What a search may not show. A rule that was settled for the search as a whole hides nothing.
  std::vector<PathRule> search_rules() const;

 private:
  struct Objection {
    const PermissionGateway::Rule* rule;
    Question question;
  };
  Question question(const PermissionGateway::Rule& rule, std::string_view action, const std::string& target) const;
  bool met(const PermissionGateway::Rule* rule) const;

  const PermissionGateway& gateway_;
  std::string_view tool_;
  const std::string& root_;
  std::vector<Objection> objections_;
};

}  // namespace beneath
