#include "launcher/tools/clearance.hpp"

#include <dirent.h>

#include <algorithm>

#include "common/base/file.hpp"

namespace beneath {

Question Clearance::question(const PermissionGateway::Rule& rule, std::string_view action,
                             const std::string& target) const {
  return {std::string(tool_), std::string(action), target, root_, rule.label};
}

bool Clearance::met(const PermissionGateway::Rule* rule) const {
  return std::ranges::count(objections_, rule, &Objection::rule) > 0;
}

void Clearance::add(std::string_view action, const std::string& target) {
  const PermissionGateway::Rule* rule = gateway_.objection(tool_, action, target);
  if (rule == nullptr) return;
  const bool again = std::ranges::any_of(
      objections_, [&](const Objection& other) { return other.rule == rule && other.question.target == target; });
  if (!again) objections_.push_back({rule, question(*rule, action, target)});
}

Result<> Clearance::add_tree(std::string_view action, const std::string& from, const std::string& at) {
  if (!gateway_.may_object_below(tool_, action, at)) return {};
  const Fd root = TRY(open_at(AT_FDCWD, root_, O_PATH | O_DIRECTORY));
  for (std::vector<std::string> pending{""}; !pending.empty();) {
    const std::string below = std::move(pending.back());
    pending.pop_back();
    const Fd directory = TRY(open_beneath(root.get(), from + below, O_RDONLY | O_DIRECTORY));
    for (const DirEntry& entry : TRY(list_directory(directory.get()))) {
      const std::string name = below + '/' + entry.name;
      // One question for each rule is enough, however many files it covers.
      if (!met(gateway_.objection(tool_, action, at + name))) add(action, at + name);
      if (entry.type == DT_DIR && gateway_.may_object_below(tool_, action, at + name)) pending.push_back(name);
    }
  }
  return {};
}

Result<> Clearance::settle(Approvals& approvals, const CallOptions& options) const {
  for (const Decision decision : {Decision::deny, Decision::ask}) {
    for (const Objection& objection : objections_) {
      if (objection.rule->given.decision == decision) TRY(approvals.settle(decision, objection.question, options));
    }
  }
  return {};
}

Result<> Clearance::unless_denied(std::string_view action, const std::string& target) const {
  const PermissionGateway::Rule* rule = gateway_.objection(tool_, action, target);
  if (rule == nullptr || rule->given.decision != Decision::deny) return {};
  return denial(question(*rule, action, target));
}

std::vector<PathRule> Clearance::search_rules() const {
  std::vector<PathRule> rules;
  for (const PermissionGateway::Rule& rule : gateway_.rules()) {
    if (!rule.concerns(tool_, "read")) continue;
    const bool hide = rule.given.decision != Decision::allow && !met(&rule);
    if (rule.covers.empty()) rules.push_back({"**", hide});
    for (const std::string& glob : rule.covers) rules.push_back({glob, hide});
  }
  while (!rules.empty() && !rules.back().hide) rules.pop_back();
  return rules;
}

}  // namespace beneath
