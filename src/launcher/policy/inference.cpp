#include "launcher/policy/inference.hpp"

#include <set>
#include <utility>

#include "common/base/glob.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/places.hpp"

namespace beneath::policy {
namespace {

// The first of `wanted` from `start` on that is not escaped, in a set, or in braces opened since; else the size.
std::size_t find_plain(std::string_view glob, std::string_view wanted, std::size_t start = 0) {
  int depth = 0;
  for (std::size_t at = start; at < glob.size(); ++at) {
    const char c = glob[at];
    if (depth == 0 && wanted.find(c) != std::string_view::npos) return at;
    if (c == '\\') ++at;
    if (c == '[' && glob.find(']', at + 2) != std::string_view::npos) at = glob.find(']', at + 2);
    if (c == '{') ++depth;
    if (c == '}' && depth > 0) --depth;
  }
  return glob.size();
}

// Adds what is left of the glob to match below the directory `name`. A glob covers all that is below what it matches.
Result<> descend(const std::string& glob, std::string_view name, std::set<std::string>& left) {
  const std::size_t end = find_plain(glob, "/{");
  if (end < glob.size() && glob[end] == '{') {
    const std::size_t close = find_plain(glob, "}", end + 1);
    if (close == glob.size()) return fail(Code::invalid_config, cat(glob, ": a brace is not closed"));
    for (std::size_t at = end; at < close;) {
      const std::size_t next = find_plain(glob, ",}", at + 1);
      TRY(descend(cat(glob.substr(0, end), glob.substr(at + 1, next - at - 1), glob.substr(close + 1)), name, left));
      at = next;
    }
    return {};
  }
  const std::string head = glob.substr(0, end);
  const std::string rest = end + 1 < glob.size() ? glob.substr(end + 1) : "**";
  if (head == "**") {
    left.insert(glob);
    return glob == "**" ? Result<>{} : descend(rest, name, left);
  }
  const auto first = Glob::compile(head);
  if (first && first->matches(name)) left.insert(rest);
  return {};
}

// The gateway matches an absolute target against the absolute path.
std::string absolute_target(const std::string& root, std::string_view target) {
  std::string escaped;
  for (const char c : root)
    escaped += std::string_view("*?[]{}\\").find(c) != std::string_view::npos ? cat('\\', c) : cat(c);
  while (target.starts_with("./")) target.remove_prefix(2);
  return join_path(escaped, target == "." ? "**" : target);
}

}  // namespace

Result<> check_inferred_root(const Workspace& workspace) {
  if (!workspace.inferred) return {};
  const auto refuse = [&](const std::string& why) {
    return fail(Code::invalid_root, cat(workspace.root, " is not taken as a workspace, since ", why,
                                        "; if you mean it, pass --root ", shell_quote(workspace.root)));
  };
  const std::string home = user_home().empty() ? "" : trace_links(user_home()).end;
  if (touches_credentials(home, workspace.root)) return refuse("credentials are kept there");
  if (workspace.spelled_start.empty()) return {};
  const Route route = trace_links(workspace.spelled_start);
  const std::string* link = is_within(workspace.root, route.end) ? UsedRoots(home).link_out(route) : nullptr;
  if (link != nullptr) return refuse(cat("a sandboxed command could have made the link ", *link, " that leads there"));
  return {};
}

Result<Settings> restrictions_within(const Settings& outer, const std::string& outer_root, const std::string& root) {
  Settings kept{.policy = {.read_only = outer.policy.read_only}, .files = outer.files};
  std::set<std::string> globs(outer.policy.protect.begin(), outer.policy.protect.end());
  for (const std::string_view name : split(relative_to(outer_root, root).value_or(""), '/')) {
    for (const std::string& glob : std::exchange(globs, {})) TRY(descend(glob, name, globs));
  }
  kept.policy.protect.assign(globs.begin(), globs.end());

  for (PermissionRule rule : outer.rules) {
    if (rule.decision == Decision::allow) continue;
    const bool on_paths_only = rule.action == "read" || rule.action == "write" || rule.tool.starts_with("filesystem");
    const bool from_root =
        !rule.target.empty() && !rule.target.starts_with('/') && rule.action != "execute" && rule.tool != "bash";
    if (!from_root || !on_paths_only) kept.rules.push_back(rule);
    if (!from_root) continue;
    rule.target = absolute_target(outer_root, rule.target);
    kept.rules.push_back(std::move(rule));
  }
  return kept;
}

}  // namespace beneath::policy
