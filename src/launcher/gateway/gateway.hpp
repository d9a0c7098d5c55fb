#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "beneath/policy.hpp"
#include "beneath/tool.hpp"
#include "common/base/error.hpp"
#include "common/base/glob.hpp"

namespace beneath {

// Judges an act by the first rule that matches it. It knows nothing of the disk: paths arrive resolved.
class PermissionGateway {
 public:
  struct Rule {
    PermissionRule given;
    std::string label;                // For a person.
    std::vector<std::string> covers;  // Globs for the path that the target names, and for all below it.
    std::vector<Glob> globs;          // The same, compiled.

    bool concerns(std::string_view tool, std::string_view action) const;
  };

  // `invalid_config` for a rule that could never match, since a typo must not loosen anything.
  static Result<PermissionGateway> make(std::string root, const std::vector<PermissionRule>& rules,
                                        const std::vector<ToolInfo>& tools);

  const std::vector<Rule>& rules() const { return rules_; }
  // The rule that denies or asks, or null if the act is allowed. `target` is a path from the root, or the command.
  const Rule* objection(std::string_view tool, std::string_view action, const std::string& target) const;
  // Whether there could be an objection to something strictly below `directory`.
  bool may_object_below(std::string_view tool, std::string_view action, const std::string& directory) const;

 private:
  explicit PermissionGateway(std::string root) : root_(std::move(root)) {}
  std::string spelled_for(const Rule& rule, const std::string& path) const;

  std::string root_;
  std::vector<Rule> rules_;
};

}  // namespace beneath
