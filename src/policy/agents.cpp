// What profiles add to a Spec. An agent's settings, hooks and transcripts live in the private home, and so belong to
// one workspace. Its login lives in a directory that all workspaces share, from which it reads nothing else.

#include <dirent.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <cstdio>

#include "base/path.hpp"
#include "base/text.hpp"
#include "policy/settings.hpp"
#include "policy/view.hpp"

namespace beneath::policy {
namespace {

bool has_login(const AgentSetup& agent) { return !agent.login.empty() || !agent.login_variables.empty(); }

// Beside the workspace's own state.
std::string login_directory(const Spec& spec, const AgentSetup& agent) {
  const std::string name = "login." + agent.profile;
  if (!spec.become && !beneath_state().empty()) return join_path(parent_of(spec.state_dir), name);
  return homeless_state(spec.become ? spec.uid : ::geteuid(), name);
}

Result<Fd> open_login_directory(const Spec& spec, const std::string& path) {
  TRY(make_directories(std::string(parent_of(path)), S_IRWXU));
  const bool made = ::mkdir(path.c_str(), S_IRWXU) == 0;
  Fd directory = TRY(open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  if (made && spec.become && ::fchown(directory.get(), spec.uid, spec.gid) != 0) return fail_errno(path);
  struct stat status{};
  if (::fstat(directory.get(), &status) != 0) return fail_errno(path);
  if (status.st_uid != (spec.become ? spec.uid : ::geteuid())) {
    return fail(Code::permission_denied, cat(path, " belongs to another user, so no login is kept there; remove it"));
  }
  return directory;
}

// Some agents save a login by renaming over the link to the shared one, and log out by removing that link.
void collect(const Spec& spec, const AgentSetup& agent, int shared, bool link_was_there) {
  for (const std::string& file : agent.login) {
    const std::string path = join_path(spec.home(), file);
    const std::string name(last_component(file));
    const Fd own = open_resolved(AT_FDCWD, std::string(parent_of(path)).c_str(), O_PATH, 0, RESOLVE_NO_SYMLINKS);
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

Result<> add_login(View& view, const AgentSetup& agent) {
  Spec& spec = view.spec;
  const std::string path = login_directory(spec, agent);
  const Fd shared = TRY(open_login_directory(spec, path));
  collect(spec, agent, shared.get(), false);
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

}  // namespace

Result<> add_agent(View& view, const AgentSetup& agent) {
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
  return has_login(agent) ? add_login(view, agent) : Result<>{};
}

}  // namespace beneath::policy

namespace beneath {

Result<> share_logins(const Settings& settings, const Spec& spec) {
  for (const AgentSetup& agent : settings.agents) {
    if (agent.login.empty()) continue;
    const Fd shared = TRY(policy::open_login_directory(spec, policy::login_directory(spec, agent)));
    policy::collect(spec, agent, shared.get(), true);
  }
  return {};
}

}  // namespace beneath
