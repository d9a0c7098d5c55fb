#include <sys/socket.h>

#include <csignal>

#include "base/file.hpp"
#include "executor/worker.hpp"
#include "sandbox-helper/setup.hpp"
#include "sandbox-helper/supervisor.hpp"

namespace beneath {
namespace {

// Started like any command, in the root and with its channel as standard input. It narrows itself before it reads.
int run_worker() {
  const auto root = open_at(AT_FDCWD, ".", O_PATH | O_DIRECTORY);
  if (!root || !landlock::confine_to_root(root->get())) return 125;
  return serve_file_tools(Channel(Fd(STDIN_FILENO)), root->get());
}

int run_helper() {
  // Only the standard streams and the channel may reach the sandbox.
  ::close_range(kControlFd + 1, ~0U, 0);
  const Channel control{Fd(kControlFd)};
  auto setup = control.receive<Setup>();
  if (!setup) return 125;
  const HelperMode mode = setup->mode;
  ::signal(SIGCHLD, SIG_DFL);
  if (mode != HelperMode::one_command) {
    // Its commands get neither the launcher's terminal nor the signals that the launcher ignores.
    ::setsid();
    for (int number = 1; number < NSIG; ++number) ::signal(number, SIG_DFL);
  }

  Progress progress;
  auto sandbox = set_up(std::move(*setup), progress);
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
  if (report) (void)control.send(*report);
  ::_exit(0);
}

}  // namespace
}  // namespace beneath

int main(int argc, char** argv) {
  using namespace beneath;
  if (argc == 2 && std::string_view(argv[1]) == kWorkerArgument) return run_worker();
  int type = 0;
  socklen_t size = sizeof type;
  if (argc == 1 && ::getsockopt(kControlFd, SOL_SOCKET, SO_TYPE, &type, &size) == 0) return run_helper();
  (void)write_all(STDERR_FILENO, "sandbox-helper is started by Beneath, not by hand; see beneath --help\n");
  return 2;
}
