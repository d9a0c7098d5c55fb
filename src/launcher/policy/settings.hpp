#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "beneath/policy.hpp"
#include "common/base/error.hpp"
#include "common/plan/spec.hpp"
#include "launcher/workspace/workspace.hpp"

namespace beneath {

struct PolicyFlags {
  std::optional<std::string> root;
  std::vector<std::string> policy_files;
  Policy policy;                  // Its paths are absolute.
  std::vector<std::string> rest;  // The operands and the caller's own flags, in order.
};

// Takes the policy flags out of `args`. Of other flags only `own_flags` pass, spelled "--json" or, with a value,
// "--junit=" (which reaches `rest` as "--junit=VALUE"). With `operands_end_flags`, the first operand acts as "--".
Result<PolicyFlags> parse_policy_flags(std::span<const std::string> args,
                                       std::span<const std::string_view> own_flags = {},
                                       bool operands_end_flags = false);
std::string policy_flags_help();

// Which of the user's settings an agent gets: places with spaces between, and the rule for them as JSON.
struct CarryEntry {
  std::string places;
  std::string rule;
};

// What a profile asks for besides policy keys. Paths are from the private home.
struct AgentSetup {
  std::string profile;
  std::vector<std::string> programs;                       // Names on the PATH, or paths.
  std::vector<std::string> runs;                           // The names in a root that the agent runs unasked.
  std::vector<std::pair<std::string, std::string>> state;  // A variable, and the directory that it is to name.
  std::vector<Seed> files;
  std::vector<CarryEntry> carry;
  std::vector<std::string> login;            // Files that all workspaces share.
  std::vector<std::string> login_variables;  // These name the directory that holds them.
};

// The config file, the policy files, the profiles and the flags, merged for one root.
struct Settings {
  Policy policy;
  std::vector<PermissionRule> rules;
  std::vector<AgentSetup> agents;
  std::vector<std::string> files;  // Those that it was read from.
  // Where a key was given a value, if not by a flag. Of several places, the last stands.
  std::map<std::pair<std::string, std::string>, std::string> origins;
};
// Refuses an inferred root that is a credential store, or that a planted link chose.
Result<Settings> load_settings(const Workspace& workspace, const Policy& flags,
                               const std::vector<std::string>& policy_files);

// The built-in profiles by name. `name`, if given, picks one.
std::vector<Settings> built_in_profiles(std::string_view name = {});

// This root's own directory under $XDG_STATE_HOME/beneath. Creates nothing.
Result<std::string> state_directory(const std::string& root);

// The state and the journal of the user that a sandbox in the root runs as. They create nothing.
Result<std::string> sandbox_state_directory(const std::string& root);
Result<std::string> undo_store(const std::string& root);
constexpr std::int64_t kUsualUndoLimit = std::int64_t{2} << 30;

// Adds the default view, the environment allowlist and git's identity. `helper` is the path of sandbox-helper.
// Creates nothing, except what a profile's shared login needs.
Result<Spec> compile_spec(const Workspace& workspace, const Settings& settings, const std::string& helper);

// Printable lines on the user's settings that are not carried over. Most are returned only once for a workspace.
std::string take_notes(const Spec& spec);

// For after a command has run: passes a login or a logout on to the other workspaces.
Result<> share_logins(const Settings& settings, const Spec& spec);

// The text of the user's global git ignore file, as git inside the sandbox sees it.
std::string global_git_ignore(const Spec& spec);

}  // namespace beneath
