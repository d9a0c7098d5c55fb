#include "launcher/explain/advice.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/view.hpp"

namespace beneath {
namespace {

bool is_directory(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_within_any(std::string_view tops, std::string_view path) {
  return std::ranges::any_of(split(tops, ' '), [&](std::string_view top) { return is_within(top, path); });
}

bool may_offer(const std::string& path, const Spec& spec) {
  for (const std::string& own : {policy::beneath_config(), policy::beneath_state(), spec.state_dir}) {
    if (own.empty()) continue;
    const std::string place = trace_links(own).end;
    if (is_within(place, path) || is_within(path, place)) return false;
  }
  return !policy::is_too_wide(spec.names.user_home, path) && !policy::touches_credentials(spec.names.user_home, path);
}

// Whether the user's programs run what is there, or take settings from it that can name a command.
bool is_run_outside(const std::string& place, const Spec& spec) {
  constexpr std::string_view kInHome =
      ".bash* .profile .zsh* .zprofile .zlogin .oh-my-zsh* .xprofile .xsession* .xinitrc .config/* .vim* .emacs* "
      ".tmux* .gitconfig .gdbinit .direnv* .vscode* .cursor* .yarnrc* .bunfig.toml .cargo/config* .gradle/init* .pip* "
      ".rustup* .nvm* .local/lib* .local/share/applications* .local/share/systemd* .local/share/nvim* .agents*";
  if (const auto in_home = relative_to(spec.names.user_home, place)) {
    if (is_listed(kInHome, *in_home)) return true;
  } else if (is_within_any("/proc /sys /usr /etc /opt /bin /sbin /lib /lib64 /boot /run /var/spool /var/lib", place)) {
    return true;
  }
  // A toolchain is open for reading, and is what the PATH leads to.
  const auto overlaps = [&](std::string_view other) {
    if (!other.starts_with('/')) return false;
    const std::string end = trace_links(other).end;
    return is_within(end, place) || is_within(place, end);
  };
  return std::ranges::any_of(split(policy::variable("PATH"), ':'), overlaps) ||
         std::ranges::any_of(spec.grants, [&](const Grant& grant) {
           return grant.access == Access::read && !grant.required && overlaps(grant.path);
         });
}

// pnpm tries each directory above the root for a place to keep its store.
bool is_probe(std::string_view path) { return path.find("/_tmp_") != std::string_view::npos; }

Advice advise_on_write(const Denial& denial, const Spec& spec) {
  Advice advice{cat(denial.kind == Denial::Kind::write ? "write " : "change the attributes of ", denial.target),
                "outside the workspace"};
  const std::string path = trace_links(denial.target).end;
  advice.noise = denial.target.find("/__pycache__") != std::string::npos ||
                 is_within_any("/proc /sys /dev/tty /var/cache/fontconfig /tmp/.java_pid", denial.target) ||
                 denial.target.starts_with("/tmp/hsperfdata_") || last_component(denial.target) == ".uuid" ||
                 is_probe(denial.target);
  if (is_within(spec.root(), path) || is_within(spec.names.common_dir, path)) {
    advice.rule = spec.read_only ? "the workspace is read-only" : "not allowed";
    if (spec.read_only) advice.remedy = "run without --read-only";
    return advice;
  }
  if (policy::touches_credentials(spec.names.user_home, path) && !policy::is_too_wide(spec.names.user_home, path)) {
    advice.rule = "credentials are kept there";
    return advice;
  }

  // A grant must exist. A file is often replaced through a neighbour, so its directory comes first.
  std::string place = path;
  while (!is_directory(place) && place != "/") place = parent_of(place);
  if (place == "/tmp" || place == "/var/tmp") {
    advice.rule = cat("the host's ", place, " is closed");
    advice.remedy = "use $TMPDIR, as mktemp does, in place of a fixed path";
    return advice;
  }
  if (advice.noise) return advice;
  if (!policy::is_too_wide(spec.names.user_home, path) && is_run_outside(path, spec)) {
    advice.rule = "outside the workspace, where programs or their settings are kept";
    return advice;
  }
  const auto is_offered = [&] {
    return may_offer(place, spec) && place != "/dev" && !is_within(place, spec.root()) && !is_run_outside(place, spec);
  };
  for (const std::string_view part : split(relative_to(place, path).value_or("."), '/')) {
    if (!is_offered()) place = join_path(place, part);
  }
  if (!is_offered()) return advice;
  advice.flag = "--write " + shell_quote(place);
  if (::access(place.c_str(), F_OK) != 0) advice.remedy = "create it first";
  return advice;
}

std::string glob_of(std::string_view path) {
  std::string glob;
  for (const char c : path)
    glob += std::string_view("*?[]{}\\").find(c) == std::string_view::npos ? cat(c) : cat('\\', c);
  return glob;
}

Advice advise_on_name(const Denial& denial, const Spec& spec) {
  const auto relative = relative_to(spec.root(), denial.target);
  const std::string_view name = relative.value_or(denial.target);
  Advice advice{cat("change ", name), "a protected name"};
  if (denial.kind == Denial::Kind::set_aside) advice.what = cat("keep ", name, ", which was renamed aside");
  advice.flag = "--unprotect " + shell_quote(glob_of(name));
  return advice;
}

Advice advise_on_socket(const Denial& denial, const Spec& spec) {
  std::string path = denial.target;
  // The private home has a link to gpg's agent, which gpg replaces when it finds nothing there.
  for (const Seed& seed : spec.seeds) {
    if (seed.kind == Seed::Kind::symlink && join_path(spec.home(), seed.path) == path) path = seed.content;
  }
  Advice advice{"connect to " + path, "a socket of the host"};
  advice.noise = is_within_any(
      "/var/run/nscd /run/nscd /dev/log /run/systemd/userdb /run/systemd/journal "
      "/run/systemd/resolve /var/lib/sss /run/avahi-daemon",
      path);
  if (!path.starts_with('/')) return advice;
  // Many a server runs what its clients ask, as tmux, Docker and an editor do. So only the known kinds are offered.
  const std::string_view name = last_component(path);
  const bool is_known =
      path == policy::variable("SSH_AUTH_SOCK") ||
      is_listed("agent* ssh-agent* ssh S.gpg-agent* .s.PGSQL.* mysql* mariadb* redis* mongodb* memcached*", name);
  if (!is_known) {
    advice.rule = "a socket of the host, whose server might run commands outside the sandbox";
  } else if (!is_within(spec.state_dir, path)) {
    advice.flag = "--allow-socket " + shell_quote(path);
  }
  return advice;
}

// Those of ssh, Docker, VNC, X, Jupyter and the debuggers of Chromium and Node.
bool runs_commands(std::string_view port) { return is_listed("22 2375 2376 5900 6000 6010 8888 9222 9229", port); }

// The profile that is made for this host: a registry's, or that of the agent whose own host it is.
std::string profile_with(std::string_view host) {
  for (const Settings& profile : built_in_profiles()) {
    const AgentSetup& agent = profile.agents.front();
    const std::vector<std::string>& hosts = profile.policy.allow_host;
    if (agent.programs.empty() && std::ranges::count(hosts, host) > 0) return agent.profile;
    if (!agent.login.empty() && !hosts.empty() && hosts.front() == host) return agent.profile;
  }
  return "";
}

Advice advise_on_address(const Denial& denial, const Spec& spec) {
  const std::string& target = denial.target;
  const std::string port = target.substr(target.rfind(':') + 1);
  Advice advice{"connect to " + target, "the network is off"};
  if (!spec.allow_host.empty()) advice.rule = "not an allowed host";
  if (port == "53") {
    advice.what = "look up a host name";
    if (spec.allow_host.empty()) advice.flag = "--allow-host NAME";
    if (!spec.allow_host.empty()) advice.rule = "only the name servers in /etc/resolv.conf answer";
  } else if (target.starts_with("127.") || target.starts_with("[::1]") || target.starts_with("[::ffff:127.")) {
    advice.rule = "the host's loopback is closed";
    if (runs_commands(port)) {
      advice.rule = "a port of the host, whose server might run commands outside the sandbox";
    } else {
      advice.flag = "--allow-port " + port;
    }
  } else if (!target.starts_with("169.254.")) {
    advice.flag = "--allow-host " + shell_quote(target);
  }
  return advice;
}

Advice advise_on_host(const Denial& denial) {
  const std::string& target = denial.target;
  const bool usual_port = target.ends_with(":443") || target.ends_with(":80");
  Advice advice{"connect to " + target, "not an allowed host"};
  if (!target.starts_with("169.254.")) {
    const std::string host = usual_port ? target.substr(0, target.rfind(':')) : target;
    advice.flag = "--allow-host " + shell_quote(host);
    const std::string profile = profile_with(host);
    if (!profile.empty()) advice.remedy = cat("--profile ", profile, " has it, with the others that go with it");
  }
  return advice;
}

Advice advise_by_kind(const Denial& denial, const Spec& spec) {
  switch (denial.kind) {
    case Denial::Kind::write:
    case Denial::Kind::metadata:
      return advise_on_write(denial, spec);
    case Denial::Kind::protected_name:
    case Denial::Kind::set_aside:
      return advise_on_name(denial, spec);
    case Denial::Kind::socket:
      return advise_on_socket(denial, spec);
    case Denial::Kind::address:
      return advise_on_address(denial, spec);
    case Denial::Kind::host:
      return advise_on_host(denial);
    case Denial::Kind::not_served:
      return {cat("change ", relative_to(spec.root(), denial.target).value_or(denial.target))};
    case Denial::Kind::process:
      break;
  }
  return {cat(denial.operation, " process ", denial.target), "not a process of this run"};
}

std::string find_outside(const std::string& program) {
  if (program.find('/') != std::string::npos) return real_path(program).value_or("");
  for (const std::string_view directory : split(policy::variable("PATH"), ':')) {
    const std::string path = join_path(directory, program);
    if (::access(path.c_str(), X_OK) == 0) return real_path(path).value_or("");
  }
  return "";
}

// What the first line of a script names, with links followed.
std::string interpreter_of(const std::string& script) {
  const auto file = open_at(AT_FDCWD, script, O_RDONLY | O_NONBLOCK);
  std::string start(256, '\0');
  if (!file || ::read(file->get(), start.data(), start.size()) < 3 || !start.starts_with("#!")) return "";
  const std::string_view line = trim(std::string_view(start).substr(2));
  return real_path(std::string(line.substr(0, line.find_first_of(" \t\n")))).value_or("");
}

bool is_readable_inside(const std::string& path, const Spec& spec) {
  return is_within(spec.root(), path) || std::ranges::any_of(spec.grants, [&](const Grant& grant) {
           return grant.access != Access::name_only && is_within(trace_links(grant.path).end, path);
         });
}

}  // namespace

Advice advise(const Denial& denial, const Spec& spec) {
  Advice advice = advise_by_kind(denial, spec);
  if (!denial.rule.empty()) advice.rule = denial.rule;
  return advice;
}

std::string tip_for(const std::string& program, const Outcome& outcome, const Spec& spec) {
  const std::string_view name = last_component(program);
  const bool failed = outcome.exit_code() != 0;
  if (name.empty() || (!failed && outcome.denials.empty())) return "";
  for (const Settings& profile : built_in_profiles(name)) {
    const auto is_allowed = [&](const std::string& host) { return std::ranges::count(spec.allow_host, host) > 0; };
    if (profile.agents.front().programs.empty() || std::ranges::all_of(profile.policy.allow_host, is_allowed)) continue;
    return cat("to give ", name, " its hosts, its key and your settings for it: --profile ", name);
  }
  // The filter refuses it a namespace, which leaves no denial.
  if (failed && is_listed("chromium* chrome* google-chrome* electron headless_shell msedge brave*", name)) {
    return "Chromium's own sandbox cannot start inside this one; give Chromium its flag --no-sandbox";
  }
  return "";
}

Advice advise_on_program(const std::string& program, const Spec& spec) {
  std::string path = find_outside(program);
  if (!path.empty() && is_readable_inside(path, spec)) path = interpreter_of(path);
  if (path.empty() || is_readable_inside(path, spec) || is_directory(path) || ::access(path.c_str(), X_OK) != 0) {
    return {};
  }
  Advice advice{"run " + path, "outside the workspace and the toolchains on PATH"};
  const std::string directory(parent_of(path));
  const std::string prefix(last_component(directory) == "bin" ? parent_of(directory) : "/");
  for (const std::string& place : {prefix, directory, path}) {
    if (!may_offer(place, spec) || is_within(place, spec.root())) continue;
    advice.flag = "--read " + shell_quote(place);
    break;
  }
  return advice;
}

}  // namespace beneath
