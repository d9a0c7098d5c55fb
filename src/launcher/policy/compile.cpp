#include <sys/stat.h>

#include <algorithm>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/protect/auto_run_names.hpp"
#include "common/protect/scanner.hpp"
#include "launcher/policy/carry/carry.hpp"
#include "launcher/policy/keys.hpp"
#include "launcher/policy/settings.hpp"
#include "launcher/policy/view.hpp"

namespace beneath {
namespace {

using policy::variable;
using policy::View;

Result<> choose_user_and_state(Spec& spec) {
  struct stat status{};
  if (::geteuid() == 0) {
    if (::stat(spec.root().c_str(), &status) != 0) return fail_errno(spec.root());
    spec.become = status.st_uid != 0;
  }
  if (!spec.become) {
    spec.state_dir = TRY(state_directory(spec.root()));
    return {};
  }
  spec.uid = status.st_uid;
  spec.gid = status.st_gid;
  spec.state_dir = policy::homeless_state(spec.uid, policy::state_name(spec.root()));
  return {};
}

// All the checkouts of a repository share one ledger, since a commit that is made in one is there for all.
void choose_ledger(Spec& spec) {
  std::string_view main = spec.names.common_dir;
  if (last_component(main) == ".git") main = parent_of(main);
  if (main.empty() || main == spec.root()) return;
  const std::string name = policy::state_name(main);
  spec.names.ledger_dir = spec.become || policy::beneath_state().empty()
                              ? policy::homeless_state(spec.become ? spec.uid : ::geteuid(), name)
                              : join_path(parent_of(spec.state_dir), name);
}

// The names of the built-in profiles hold anyway.
void protect_what_agents_run(Spec& spec, const Settings& settings) {
  for (const AgentSetup& agent : settings.agents) {
    for (const std::string& glob : agent.runs) {
      if (!glob.starts_with('!') && std::ranges::count(kAutoRunNames, glob) == 0) spec.names.protect.push_back(glob);
    }
  }
}

// Landlock cannot keep a part of the root from being read, so a root that holds the state has its journal elsewhere.
std::string undo_store_of(const Spec& spec) {
  if (!is_within(spec.root(), spec.state_dir)) return spec.state_dir + "/undo";
  return policy::homeless_state(spec.become ? spec.uid : ::geteuid(), policy::state_name(spec.root()) + ".undo");
}

void protect_own_files(View& view, const Settings& settings) {
  Spec& spec = view.spec;
  // The last component stays as it is: the helper refuses a link there.
  const Route parent = trace_links(parent_of(spec.state_dir));
  const bool usual = parent_of(spec.state_dir) == policy::beneath_state();
  spec.state_dir = join_path(parent.end, last_component(spec.state_dir));
  const Route state = usual ? parent : Route{spec.state_dir};
  view.pin(state);
  spec.undo.store = undo_store_of(spec);
  if (!is_within(state.end, spec.undo.store)) view.pin({spec.undo.store});
  if (const std::string config = policy::beneath_config(); !config.empty()) view.pin(trace_links(config));
  for (const std::string& file : settings.files) view.pin(trace_links(file));
  view.distrust(state.end);
}

// What git and other programs run for an enclosing checkout may lie in this root.
Result<> inherit_pins(View& view, const std::string& outer_root) {
  const Workspace outer = TRY(resolve_workspace(outer_root, outer_root));
  Protection around{outer.root, outer.git_dir, outer.common_dir};
  around.user_home = view.spec.names.user_home;
  around.named_outside = view.spec.names.named_outside;
  Scanner scanner = TRY(Scanner::make(std::move(around), {}));
  scanner.refresh();
  const Table& table = scanner.table();
  if (table.unreadable.contains("/")) return fail(Code::protected_path, table.unreadable.at("/"));
  for (const auto& [folded, pin] : table.pins) {
    if (pin.removable) continue;
    // A linked worktree shares the outer git directory, which has rules of its own.
    if (!is_within(outer.common_dir, pin.path)) view.pin({pin.path});
  }
  return {};
}

void choose_temp_base(View& view) {
  if (view.spec.become || !variable("TMPDIR").starts_with('/')) return;
  const Route route = trace_links(variable("TMPDIR"));
  if (route.exists && view.planted_link(route, Access::write) == nullptr) view.spec.temp_base = route.end;
}

// A grant may have stood in a config file for months, while a sandbox turned part of its path into a link.
Result<> check_route(const View& view, std::string_view flag, const std::string& path, bool must_exist) {
  const Route route = trace_links(path);
  const std::string* link = view.planted_link(route, flag == "--read" ? Access::read : Access::write);
  const bool granted_anyway = is_within(view.spec.root(), route.end) && !(view.spec.read_only && flag == "--write");
  if (link != nullptr && !granted_anyway) {
    return fail(Code::invalid_arguments,
                cat(flag, ' ', path, ": a sandboxed command could have made the link ", *link, ", which leads to ",
                    route.end, "; if that is what you mean to grant, name it instead"));
  }
  if (must_exist && !route.exists && ::access(path.c_str(), F_OK) != 0) {
    return fail(Code::invalid_arguments, fail_errno(cat(flag, ' ', path)).value().message);
  }
  return {};
}

Result<> add_users_grants(View& view, const Policy& policy) {
  for (const std::string& path : policy.write) {
    TRY(check_route(view, "--write", path, true));
    view.spec.grants.push_back({path, Access::write, true});
  }
  for (const std::string& path : policy.read) {
    TRY(check_route(view, "--read", path, true));
    view.spec.grants.push_back({path, Access::read, true});
  }
  for (const std::string& path : policy.allow_socket) TRY(check_route(view, "--allow-socket", path, false));
  return {};
}

// These may lie in the workspace, as when Beneath builds itself, and then need no grant.
void add_own_programs(View& view, const std::string& helper) {
  if (helper.starts_with('/') && !view.covers(helper)) view.read(helper);
  const auto self = read_link(AT_FDCWD, "/proc/self/exe");
  if (!self || view.covers(*self)) return;
  for (const char* name : {"beneath", "sandbox-check"}) view.read(join_path(parent_of(*self), name));
}

// Tools remember the root as the user's shell spells it.
void add_spelling_of_root(Spec& spec) {
  const std::string_view spelled = variable("PWD");
  if (!spelled.starts_with('/') || is_within(spec.root(), spelled)) return;
  if (is_within(spec.root(), trace_links(spelled).end))
    spec.grants.push_back({std::string(spelled), Access::name_only});
}

void add_users_variables(View& view, const Policy& policy) {
  for (const std::string& setting : policy.env) {
    if (const std::size_t equals = setting.find('='); equals != std::string::npos) {
      view.set_variable(setting.substr(0, equals), setting.substr(equals + 1));
    } else if (const char* value = std::getenv(setting.c_str())) {
      view.set_variable(setting, value);
    }
  }
}

std::vector<std::string> departures_of(const Policy& policy) {
  std::vector<std::string> flags;
  for (const policy::Key& key : policy::keys()) {
    if (!key.changes_confinement) continue;
    for (const std::string& value : values_of(policy, key)) {
      flags.push_back(value.empty() ? cat("--", key.name) : cat("--", key.name, ' ', shell_quote(value)));
    }
  }
  return flags;
}

// git needs its common directory whole, and a bare repository that holds this checkout may hold others too.
Result<> check_common_directory(const Workspace& workspace, const Policy& policy) {
  if (workspace.common_dir == workspace.root || !is_within(workspace.common_dir, workspace.root)) return {};
  const auto covers = [&](const std::string& path) { return is_within(trace_links(path).end, workspace.common_dir); };
  if (std::ranges::any_of(policy.write, covers) || (policy.read_only && std::ranges::any_of(policy.read, covers)))
    return {};
  return fail(Code::invalid_root, cat("this checkout lies inside its repository, so git needs all of ",
                                      workspace.common_dir, ", other checkouts there included; to grant that, add ",
                                      policy.read_only ? "--read " : "--write ", shell_quote(workspace.common_dir)));
}

}  // namespace

Result<std::string> sandbox_state_directory(const std::string& root) {
  Spec spec{.names = {.root = root}};
  TRY(choose_user_and_state(spec));
  return join_path(trace_links(parent_of(spec.state_dir)).end, last_component(spec.state_dir));
}

Result<std::string> undo_store(const std::string& root) {
  Spec spec{.names = {.root = root}};
  TRY(choose_user_and_state(spec));
  spec.state_dir = TRY(sandbox_state_directory(root));
  return undo_store_of(spec);
}

Result<Spec> compile_spec(const Workspace& workspace, const Settings& settings, const std::string& helper) {
  const Policy& policy = settings.policy;
  const std::string home = policy::user_home();
  Spec spec{.names = {.root = workspace.root,
                      .git_dir = workspace.git_dir,
                      .common_dir = workspace.common_dir,
                      .protect = policy.protect,
                      .unprotect = policy.unprotect,
                      .user_home = home.empty() ? home : trace_links(home).end},
            .read_only = policy.read_only,
            .net_all = policy.net_all,
            .allow_host = policy.allow_host,
            .allow_port = policy.allow_port,
            .publish = policy.publish,
            .allow_socket = policy.allow_socket,
            .waive = policy.waive,
            .departures = departures_of(policy)};
  TRY(choose_user_and_state(spec));
  spec.undo.limit = policy.undo_limit.empty() ? kUsualUndoLimit : TRY(policy::parse_size(policy.undo_limit));
  spec.undo.launcher = ::getpid();
  const bool as_root = !spec.become && ::geteuid() == 0;

  View view(spec);
  for (const std::string& tree : {workspace.root, workspace.git_dir, workspace.common_dir}) view.distrust(tree);
  for (const std::string& path : policy.write) view.distrust(trace_links(path).end);
  protect_own_files(view, settings);
  protect_what_agents_run(spec, settings);
  choose_ledger(spec);
  choose_temp_base(view);
  TRY(add_users_grants(view, policy));
  TRY(check_common_directory(workspace, policy));
  add_system(view, as_root);
  add_environment(view, as_root);
  // Now, so that a PATH given by flag chooses the toolchains; and again at the end, so that the user has the last word.
  add_users_variables(view, policy);
  add_toolchains(view);
  add_own_programs(view, helper);
  add_spelling_of_root(spec);
  TRY(add_git_identity(view));
  for (const std::string& outer : workspace.enclosing) TRY(inherit_pins(view, outer));
  add_user_name(view);
  TRY(add_agents(view, settings.agents));
  TRY(carry::add_tools_settings(view));
  add_users_variables(view, policy);
  return spec;
}

}  // namespace beneath
