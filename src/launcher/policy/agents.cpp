// What profiles add to a Spec. An agent's settings, hooks and transcripts live in the private home, and so belong to
// one workspace. Its login lives in a directory that all workspaces share, from which it reads nothing else.

#include <dirent.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/carry/carry.hpp"
#include "launcher/policy/settings.hpp"
#include "launcher/policy/view.hpp"

namespace beneath::policy {
namespace {

bool has_login(const AgentSetup& agent) { return !agent.login.empty() || !agent.login_variables.empty(); }

// Beside the workspace's own state.
std::string login_directory(const Spec& spec, const AgentSetup& agent) {
  const std::string name = "login." + agent.profile;
  if (!spec.become && !beneath_state().empty()) return join_path(parent_of(spec.state_dir), name);
  return homeless_state(spec.become ? spec.uid : ::geteuid(), name);
}

bool is_logged_in(const Spec& spec, const AgentSetup& agent) {
  return std::ranges::any_of(agent.login, [&](const std::string& file) {
    return ::access(join_path(login_directory(spec, agent), last_component(file)).c_str(), F_OK) == 0;
  });
}

// A link, out of the sandbox's reach, whose text names the profiles of the latest run until its logins are collected.
std::string marker_of(const Spec& spec) { return spec.state_dir + "/uncollected"; }

Fd open_parent(const std::string& path) {
  return open_resolved(AT_FDCWD, std::string(parent_of(path)).c_str(), O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
}

// Removes what a run with no right to the login has put in the link's place. The seed would, but this run may never
// get that far.
Result<> discard(const Spec& spec, const AgentSetup& agent) {
  for (const std::string& file : agent.login) {
    const std::string path = join_path(spec.home(), file);
    const std::string name(last_component(file));
    const Fd own = open_parent(path);
    struct stat status{};
    const bool seen = own && ::fstatat(own.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (seen ? S_ISREG(status.st_mode) && ::unlinkat(own.get(), name.c_str(), 0) != 0 : errno == EACCES) {
      return fail_errno(cat("cannot clear ", path));
    }
  }
  return {};
}

// Some agents save a login by renaming over the link to the shared one, and log out by removing that link.
void collect(const Spec& spec, const AgentSetup& agent, int shared, bool link_was_there) {
  for (const std::string& file : agent.login) {
    const std::string path = join_path(spec.home(), file);
    const std::string name(last_component(file));
    const Fd own = open_parent(path);
    struct stat status{};
    if (!own) continue;
    if (::fstatat(own.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno == ENOENT && link_was_there) ::unlinkat(shared, name.c_str(), 0);
    } else if (S_ISREG(status.st_mode) && ::renameat(own.get(), name.c_str(), shared, name.c_str()) == 0) {
      // A run that is still going must not take the missing link for a logout. If this fails, a seed mends it.
      std::ignore = ::symlinkat(join_path(login_directory(spec, agent), name).c_str(), own.get(), name.c_str());
    }
  }
}

Result<> add_login(View& view, const AgentSetup& agent, bool ran_last) {
  Spec& spec = view.spec;
  const std::string path = login_directory(spec, agent);
  const Fd shared = TRY(open_state_directory(spec, path));
  if (ran_last) {
    collect(spec, agent, shared.get(), false);
  } else {
    TRY(discard(spec, agent));
  }
  // A link here would have another workspace's agent write where this one chose.
  const auto entries = TRY(list_directory(shared.get()));
  for (const DirEntry& entry : entries) {
    if (entry.type != DT_REG && entry.type != DT_DIR) ::unlinkat(shared.get(), entry.name.c_str(), 0);
  }
  spec.grants.push_back({path, Access::write, true});
  for (const std::string& file : agent.login) {
    spec.seeds.push_back({Seed::Kind::symlink, file, join_path(path, last_component(file))});
  }
  for (const std::string& name : agent.login_variables) view.set_variable(name, path);
  return {};
}

void add_agent(View& view, const AgentSetup& agent) {
  const std::string search = view.variable_inside("PATH");
  for (const std::string& program : agent.programs) {
    if (program.find('/') != std::string::npos) {
      if (const std::string path = expand_home(program); path.starts_with('/')) add_program(view, path);
      continue;
    }
    for (const std::string_view directory : split(search, ':')) {
      const std::string path = join_path(directory, program);
      if (path.starts_with('/') && ::access(path.c_str(), X_OK) == 0) add_program(view, path);
    }
  }
  for (const auto& [name, directory] : agent.state) {
    view.spec.seeds.push_back({Seed::Kind::directory, directory, ""});
    view.set_variable(name, join_path(view.spec.home(), directory));
  }
  view.spec.seeds.insert(view.spec.seeds.end(), agent.files.begin(), agent.files.end());
}

}  // namespace

Result<> add_agents(View& view, const std::vector<AgentSetup>& agents) {
  const std::string marker = marker_of(view.spec);
  const auto last = read_link(AT_FDCWD, marker);
  if (last && ::unlink(marker.c_str()) != 0 && errno != ENOENT) return fail_errno(marker);
  std::string profiles;
  for (const AgentSetup& agent : agents) {
    add_agent(view, agent);
    if (has_login(agent)) TRY(add_login(view, agent, last && is_listed(*last, agent.profile)));
    TRY(carry::add_agents_settings(view, agent, is_logged_in(view.spec, agent)));
    if (!agent.login.empty()) profiles += agent.profile + ' ';
  }
  if (profiles.empty()) return {};
  TRY(open_state_directory(view.spec, view.spec.state_dir));
  if (::symlink(profiles.c_str(), marker.c_str()) != 0 && errno != EEXIST) return fail_errno(marker);
  return {};
}

}  // namespace beneath::policy

namespace beneath {

Result<> share_logins(const Settings& settings, const Spec& spec) {
  for (const AgentSetup& agent : settings.agents) {
    if (agent.login.empty()) continue;
    const Fd shared = TRY(policy::open_state_directory(spec, policy::login_directory(spec, agent)));
    policy::collect(spec, agent, shared.get(), true);
    ::unlink(policy::marker_of(spec).c_str());
  }
  return {};
}

}  // namespace beneath
