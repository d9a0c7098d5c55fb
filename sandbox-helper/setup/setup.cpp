#include "sandbox-helper/setup/setup.hpp"

#include <sys/stat.h>

#include <ranges>
#include <set>

#include "common/base/file.hpp"
#include "common/protect/protected_names.hpp"
#include "sandbox-helper/setup/capabilities.hpp"
#include "sandbox-helper/setup/domains.hpp"
#include "sandbox-helper/setup/host.hpp"
#include "sandbox-helper/setup/mounts.hpp"
#include "sandbox-helper/setup/namespaces.hpp"
#include "sandbox-helper/setup/network_ends.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath {
namespace {

// Of several values for one name, the last stands.
std::vector<std::string> without_repeats(const std::vector<std::string>& env) {
  std::set<std::string_view> names{"PWD"};
  std::vector<std::string> kept;
  for (const std::string& entry : std::views::reverse(env)) {
    if (names.insert(std::string_view(entry).substr(0, entry.find('='))).second) kept.push_back(entry);
  }
  return {kept.rbegin(), kept.rend()};
}

std::string temp_directory(const Plan& plan, const Places& places, const TempDirectory& on_host) {
  if (!plan.namespaces) return on_host.path;
  return places.writable_around("/tmp") != nullptr ? "/tmp" : "/dev/shm";
}

// The user's own values win, except over the proxy's.
void add_own_variables(Spec& spec, const std::string& temp, const std::vector<std::string>& for_proxy) {
  // Java heeds neither HOME nor TMPDIR, and zsh and tmux have variables of their own.
  const std::string java =
      cat("JAVA_TOOL_OPTIONS=-Duser.home=", shell_quote(spec.home()), " -Djava.io.tmpdir=", shell_quote(temp));
  spec.env.insert(spec.env.begin(), {"HOME=" + spec.home(), "TMPDIR=" + temp, cat("TMPPREFIX=", temp, "/zsh"),
                                     "TMUX_TMPDIR=" + temp, java});
  spec.env.insert(spec.env.end(), for_proxy.begin(), for_proxy.end());
}

Result<> build_view(Spec& spec, const Host& host, FreshNamespaces& fresh, Places& places) {
  fresh.order_slow_ones(!spec.net_all);
  places = TRY(open_places(spec));
  std::vector<Pin> fixed;
  if (!host.no_broker.empty()) {
    ProtectedNames names = TRY(ProtectedNames::make(spec.names, places.other_trees()));
    names.refresh();
    fixed = names.fixed_paths();
    // Git keeps the record of a checkout for as long as anything has the name of its ".git".
    for (const auto& [path, record] : names.table().records) places.links.push_back({record.checkout, "."});
  }
  TRY(enter_mount_view(spec, places, fixed));
  return fresh.finish();
}

// Each spare inode adds microseconds to the start, so a short command gets fewer than a session or an agent.
unsigned spare_files_for(const Setup& setup) {
  const bool lasts = setup.mode == HelperMode::resident || !setup.spec.allow_host.empty() || setup.spec.net_all ||
                     ::isatty(STDIN_FILENO) != 0;
  return lasts ? 256 : 24;
}

// If /tmp cannot be shared it stays closed.
Result<> share_host_directories(const Setup& setup, Places& places, Progress& progress) {
  struct stat temp{};
  if (places.writable_around(SharedDirs::kTemp) == nullptr && ::lstat(SharedDirs::kTemp, &temp) == 0 &&
      S_ISDIR(temp.st_mode)) {
    const std::string parent = own_directory_in(SharedDirs::kTemp);
    const auto claimed =
        places.writable_around(parent) == nullptr ? SharedDirs::claim(parent, spare_files_for(setup)) : nullptr;
    progress.shared = claimed.value_or(nullptr);
    if (progress.shared) TRY(places.add(SharedDirs::kTemp, Place::Use::shared));
  }
  if (!progress.shared) progress.shared = TRY(SharedDirs::claim(setup.spec.state_dir + "/slots", 0));
  if (places.writable_around("/dev/shm") == nullptr) (void)places.add("/dev/shm", Place::Use::shared);
  return {};
}

Result<Places> open_host_places(const Setup& setup, const Plan& plan, Progress& progress) {
  Places places = TRY(step("grants", open_places(setup.spec)));
  progress.temp = TRY(step("temp directory", TempDirectory::make(setup.spec.temp_base)));
  TRY(step("temp directory", places.add(progress.temp.path, Place::Use::scratch)));
  if (plan.broker) TRY(step("temp directory", share_host_directories(setup, places, progress)));
  return places;
}

// Inside another Beneath all is in place already, and only the root is wanted.
Result<Places> open_nested_places(const Spec& spec) {
  Places places;
  TRY(places.add(spec.root(), Place::Use::read));
  return places;
}

}  // namespace

Result<Sandbox> set_up(Setup setup, FreshNamespaces* fresh, Progress& progress) {
  Spec& spec = setup.spec;
  Host& host = progress.ready.host;
  Plan& plan = progress.ready.plan;
  const bool inherits_streams = setup.mode == HelperMode::one_command;
  // Before the change of user, who may have no way to it.
  Fd program = inherits_streams ? Fd() : TRY(step("/proc", open_at(AT_FDCWD, "/proc/self/exe", O_PATH)));
  for (const auto* globs : {&spec.names.protect, &spec.names.unprotect}) {
    for (const std::string& glob : *globs) TRY(Glob::compile(glob));
  }

  const auto outer = ask_outer_beneath();
  if (outer) TRY(adopt_outer(spec, *outer));
  // Before anything is made, so that the user owns it.
  if (spec.become && fresh != nullptr) return fail(Code::sandbox_unavailable, "the namespaces are the wrong user's");
  if (spec.become) TRY(step("becoming the root's owner", become_user(spec.uid, spec.gid)));

  host.nested = outer.has_value();
  StateFiles state = outer ? StateFiles{} : TRY(step("state directory", prepare_state(spec)));
  if (!outer) TRY(step("state directory", mark_as_running(spec, state.lock.get())));

  // Before Landlock, which forbids mounting, and while we still hold capabilities in the new user namespace.
  Places places;
  const auto prepare = [&](FreshNamespaces& namespaces) { return build_view(spec, host, namespaces, places); };
  if (fresh != nullptr) {
    TRY(prepare(*fresh));
  } else if (outer) {
    host.no_namespaces = "inside another Beneath";
  } else if (host.no_namespaces.empty()) {
    host.no_namespaces = enter_namespaces(prepare).value_or("");
  }
  plan = make_plan({spec.net_all, spec.waive}, host);
  TRY(check_plan(plan));
  // With no PID namespace to end with us, we must outlive a SIGKILL of the launcher's group before we make anything.
  const pid_t launcher_group = inherits_streams && !plan.namespaces ? ::getpgrp() : 0;
  if (launcher_group > 0) TRY(step("process group", checked(::setpgid(0, 0), "setpgid")));
  if (!plan.namespaces) places = TRY(outer ? open_nested_places(spec) : open_host_places(setup, plan, progress));

  // A low port in the network namespace needs a capability.
  InnerEnds ends = outer ? InnerEnds{} : TRY(step("network grants", open_network_ends(spec, plan)));
  progress.for_launcher = std::move(ends.for_launcher);
  progress.ready.proxy_token = ends.proxy_token;
  if (!outer) add_own_variables(spec, temp_directory(plan, places, progress.temp), ends.env);
  spec.env = without_repeats(spec.env);

  const DomainExtras extras{progress.temp.parent.get(), program.get(), inherits_streams, progress.shared.get(),
                            state.refused_dir.get()};
  Domains domains = TRY(step("Landlock", make_domains(places, plan, host, extras)));
  // Before Landlock, since with a capability a read-only mount could be made writable again.
  TRY(step("capabilities", drop_capabilities()));
  TRY(step("Landlock", domains.outer.enforce()));
  TRY(check_root_is_usable(places.list.front()));

  // From here on we are confined, and may touch what an earlier run could write.
  TRY(step("private home", plant_seeds(spec.home(), spec.seeds)));
  TRY(step("network grants", serve_socket_requests(std::move(ends.socket_requests))));
  broker::Endpoints endpoints = TRY(broker::Endpoints::make(setup.mode == HelperMode::resident));
  return Sandbox{{std::move(spec), host, plan, std::move(places), std::move(state.lock), std::move(state.ledger),
                  std::move(state.refused_dir), std::move(endpoints), std::move(ends.ways_out), progress.shared},
                 std::move(domains.inner),
                 std::move(program),
                 launcher_group};
}

}  // namespace beneath
