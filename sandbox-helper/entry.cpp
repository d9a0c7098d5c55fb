#include "sandbox-helper/entry.hpp"

#include <csignal>
#include <cstring>

#include "sandbox-helper/setup/capabilities.hpp"
#include "sandbox-helper/setup/host.hpp"
#include "sandbox-helper/setup/setup.hpp"
#include "sandbox-helper/supervisor/supervisor.hpp"

namespace beneath {
namespace {

// Of the launcher's, only the standard streams and the channel may reach the sandbox's side.
void forget_launcher() {
  ::close_range(kControlFd + 1, ~0U, 0);
  for (char** entry = environ; *entry != nullptr; ++entry) ::explicit_bzero(*entry, std::strlen(*entry));
  ::signal(SIGCHLD, SIG_DFL);
}

// A resident helper's commands get neither the launcher's terminal nor the signals that the launcher ignores.
void detach() {
  ::setsid();
  for (int number = 1; number < NSIG; ++number) ::signal(number, SIG_DFL);
}

[[noreturn]] void ask_to_start_again(const Channel& control, std::string no_namespaces) {
  (void)control.send(Ready{.host = {.no_namespaces = std::move(no_namespaces)}, .start_again = true});
  ::_exit(0);
}

}  // namespace

void run_helper(const HelperOrigin& origin) {
  forget_launcher();
  raise_own_limits();
  const Channel control{Fd(kControlFd)};
  // Begun while the launcher is still working out the spec.
  FreshNamespaces fresh;
  if (origin.in_namespaces) {
    if (const auto begun = fresh.begin(origin.uid, origin.gid); !begun)
      ask_to_start_again(control, begun.error().message);
  }
  Progress progress;
  progress.ready.host = probe_host(!origin.in_namespaces && origin.no_namespaces.empty());
  if (!origin.no_namespaces.empty()) progress.ready.host.no_namespaces = origin.no_namespaces;
  empty_bounding_set();
  auto setup = control.receive<Setup>();
  if (!setup) ::_exit(125);
  const HelperMode mode = setup->mode;
  if (mode == HelperMode::resident) detach();

  auto sandbox = set_up(std::move(*setup), origin.in_namespaces ? &fresh : nullptr, progress);
  // The namespaces may be the cause. The next helper will find out.
  if (!sandbox && origin.in_namespaces) ask_to_start_again(control, "");
  if (!sandbox) progress.ready.error = WireError::of(sandbox.error());
  std::vector<int> descriptors;
  descriptors.reserve(progress.for_launcher.size());
  for (const Fd& fd : progress.for_launcher) descriptors.push_back(fd.get());
  const bool go_on = control.send(progress.ready, descriptors) && sandbox;
  progress.for_launcher.clear();

  std::optional<JobReport> report;
  if (go_on && mode == HelperMode::one_command) report = supervise(*sandbox, control);
  if (go_on && mode == HelperMode::resident) serve_jobs(*sandbox, control);
  progress.temp.remove();
  if (progress.shared) progress.shared->give_back();
  if (report) (void)control.send(*report);
  ::_exit(0);
}

}  // namespace beneath
