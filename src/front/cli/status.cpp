// `beneath status` and `beneath prune`.

#include <algorithm>
#include <array>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/journal/store.hpp"
#include "front/cli/commands.hpp"
#include "launcher/history/history.hpp"
#include "launcher/history/housekeeping.hpp"
#include "launcher/history/steps.hpp"
#include "launcher/policy/keys.hpp"
#include "launcher/tools/json.hpp"

namespace beneath::cli {
namespace {

using history::amount_of;

struct PolicyEntry {
  std::string key;
  std::string value;
  std::string origin;
};

struct Status {
  std::string root;
  std::string state_dir;
  std::vector<PolicyEntry> policy;
  std::vector<history::RunningSandbox> running;
  std::vector<StepInfo> steps;
  std::int64_t undo_bytes = 0;
  std::int64_t state_bytes = 0;
  std::size_t workspaces = 0;
  std::int64_t all_bytes = 0;
};

std::vector<PolicyEntry> entries_of(const Settings& settings, const Policy& flags) {
  std::vector<PolicyEntry> entries;
  for (const policy::Key& key : policy::keys()) {
    for (std::string value : values_of(settings.policy, key)) {
      const auto origin = settings.origins.find({std::string(key.name), value});
      const bool by_flag = origin == settings.origins.end() || std::ranges::count(values_of(flags, key), value) > 0;
      // It may be a key.
      if (key.name == "env" && value.find('=') != std::string::npos)
        value.replace(value.find('=') + 1, value.size(), "...");
      if (value.ends_with("000e-3")) value.resize(value.size() - 6);
      entries.push_back({std::string(key.name), std::move(value), by_flag ? "the command line" : origin->second});
    }
  }
  if (settings.policy.undo_limit.empty()) entries.push_back({"undo-limit", "2G", "the default"});
  constexpr std::array kDecisions{"allow", "deny", "ask"};
  for (const PermissionRule& rule : settings.rules) {
    std::vector<std::string> words{kDecisions[static_cast<std::size_t>(rule.decision)], rule.tool, rule.action,
                                   rule.target};
    std::erase(words, "");
    entries.push_back({"rule", join(words, " "), settings.files.empty() ? "a profile" : join(settings.files, ", ")});
  }
  return entries;
}

Result<Status> gather(const PolicyFlags& flags, std::size_t most_steps) {
  const auto inferred = resolve_workspace(".", flags.root);
  const std::string root = TRY(history::root_of_steps(flags.root));
  const Workspace workspace = inferred && inferred->root == root ? *inferred : TRY(resolve_workspace(".", root));
  Status status{root};
  status.state_dir = TRY(sandbox_state_directory(root));
  status.policy = entries_of(TRY(load_settings(workspace, flags.policy, flags.policy_files)), flags.policy);
  status.running = history::running_sandboxes(status.state_dir);
  auto steps = history::list_steps(root, most_steps);
  if (!steps && steps.error().code != Code::permission_denied) return Failure(steps.error());
  status.steps = std::move(steps).value_or(std::vector<StepInfo>{});
  status.undo_bytes = journal::bytes_in(AT_FDCWD, TRY(undo_store(root)));
  status.state_bytes = journal::bytes_in(AT_FDCWD, status.state_dir);
  for (const history::KeptState& state : history::all_kept_state()) {
    ++status.workspaces;
    status.all_bytes +=
        state.directory == status.state_dir ? status.state_bytes : journal::bytes_in(AT_FDCWD, state.directory);
  }
  return status;
}

std::string as_text(const Status& status) {
  std::string text = cat("Workspace ", printable(status.root), "\n\nPolicy, beyond the defaults\n");
  for (const auto& [key, value, origin] : status.policy)
    text += cat("  ", printable(cat(key, value.empty() ? "" : " ", value, "  (from ", origin, ')')), '\n');
  text += status.running.empty() ? "\nNo sandbox is running\n" : "\nRunning\n";
  for (const auto& [pid, command] : status.running) text += cat("  ", pid, "  ", printable(command), '\n');
  text += status.steps.empty() ? "\nNo steps\n" : "\nRecent steps\n";
  for (const StepInfo& step : status.steps) text += "  " + history::describe(step);
  return cat(text, "\nOn disk\n  ", amount_of(status.undo_bytes), " for undo\n  ", amount_of(status.state_bytes),
             " in ", printable(status.state_dir), "\n  ", amount_of(status.all_bytes), " for all workspaces (",
             status.workspaces, "); `beneath prune` clears what is old\n");
}

template <class T>
std::string json_list(const std::vector<T>& items, const auto& members) {
  std::vector<std::string> objects;
  objects.reserve(items.size());
  for (const T& item : items) objects.push_back(members(item));
  return cat('[', join(objects, ","), ']');
}

std::string as_json(const Status& status) {
  const auto truth = [](bool value) { return value ? "true" : "false"; };
  const auto entry = [](const PolicyEntry& each) {
    return cat(R"({"key":)", json_string(each.key), R"(,"value":)", json_string(each.value), R"(,"from":)",
               json_string(each.origin), '}');
  };
  const auto sandbox = [](const history::RunningSandbox& each) {
    return cat(R"({"pid":)", each.launcher, R"(,"command":)", json_string(each.command), '}');
  };
  const auto step = [&](const StepInfo& each) {
    return cat(R"({"id":)", each.id, R"(,"started":)", each.started, R"(,"command":)", json_string(each.command),
               R"(,"undoes":)", json_list(each.undoes, [](std::uint32_t id) { return cat(id); }), R"(,"undone":)",
               truth(each.undone), R"(,"running":)", truth(each.running), R"(,"cut_short":)", truth(each.cut_short),
               '}');
  };
  return cat(R"({"root":)", json_string(status.root), R"(,"state_directory":)", json_string(status.state_dir),
             R"(,"policy":)", json_list(status.policy, entry), R"(,"running":)", json_list(status.running, sandbox),
             R"(,"steps":)", json_list(status.steps, step), R"(,"disk":{"undo":)", status.undo_bytes,
             R"(,"workspace":)", status.state_bytes, R"(,"all_workspaces":)", status.all_bytes, "}}\n");
}

}  // namespace

int status(Args args) {
  const auto flags = parse_policy_flags(args, std::to_array<std::string_view>({"--json"}));
  if (!flags) return complain(flags.error(), 2);
  for (const std::string& word : flags->rest) {
    if (word != "--json")
      return complain({Code::invalid_arguments, cat("unexpected '", word, "'; --root names the workspace")}, 2);
  }
  const bool json = !flags->rest.empty();
  const Result<Status> found = gather(*flags, json ? 100 : 10);
  if (!found) return complain(found.error(), 2);
  return write_all(STDOUT_FILENO, json ? as_json(*found) : as_text(*found)) ? 0 : 1;
}

int prune(Args args) {
  for (const std::string& word : args) {
    if (word == "--all" || word == "--dry-run") continue;
    return complain({Code::invalid_arguments, cat("prune takes only --all and --dry-run, not '", word, "'")}, 2);
  }
  const bool dry_run = std::ranges::count(args, "--dry-run") > 0;
  std::string text;
  for (const auto& [what, bytes] : history::prune(std::ranges::count(args, "--all") > 0, dry_run)) {
    text += cat(dry_run ? "Would remove " : "Removed ", printable(what),
                bytes > 0 ? cat(" (", amount_of(bytes), ')') : "", '\n');
  }
  return write_all(STDOUT_FILENO, text.empty() ? "Nothing to remove.\n" : text) ? 0 : 1;
}

}  // namespace beneath::cli
