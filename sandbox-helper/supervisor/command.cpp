#include "sandbox-helper/supervisor/command.hpp"

#include <linux/magic.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <csignal>
#include <cstdlib>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/kernel/shared_child.hpp"
#include "sandbox-helper/filter/seccomp.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath {
namespace {

// execvp reports a directory of PATH that cannot be searched as if the command had been found there.
bool is_anywhere_on_path(const std::string& name) {
  const char* path = std::getenv("PATH");
  return std::ranges::any_of(split(path != nullptr ? path : "", ':'), [&](std::string_view directory) {
    return ::access(join_path(directory, name).c_str(), F_OK) == 0;
  });
}

constexpr std::array kRaisedLimits{RLIMIT_NOFILE, RLIMIT_FSIZE};
std::array<std::optional<rlimit>, kRaisedLimits.size()> limits_before;

// As opposed to a pipe, a socket or a device.
bool has_file_as_stream(const std::vector<Fd>& streams) {
  return std::ranges::any_of(std::array{0, 1, 2}, [&](int index) {
    const int fd = streams.empty() ? index : streams.at(index).get();
    struct stat status{};
    struct statfs filesystem{};
    if (::fstat(fd, &status) == 0 && S_ISCHR(status.st_mode)) return false;
    return ::fstatfs(fd, &filesystem) != 0 || (filesystem.f_type != PIPEFS_MAGIC && filesystem.f_type != SOCKFS_MAGIC);
  });
}

// Runs in the child. Nothing here may make a trapped call: the broker is asleep until the exec.
Result<> confine(const Sandbox& sandbox, std::span<const sock_filter> program, int workdir,
                 const std::vector<Fd>& streams, int& listener) {
  const broker::Context& context = sandbox.context;
  TRY(step("working directory", checked(::fchdir(workdir), "fchdir")));
  TRY(step("Landlock", sandbox.inner.enforce()));
  if (context.host.no_seccomp.empty()) {
    // We still share the supervisor's descriptors, which is how the listener reaches it.
    listener = TRY(step("seccomp", load_filter(program, context.plan.broker))).release();
  }
  // What is closed at once is never copied, but a resident helper's job still has its streams to put in place.
  const unsigned closing = CLOSE_RANGE_UNSHARE | (streams.empty() ? 0 : CLOSE_RANGE_CLOEXEC);
  TRY(step("descriptors", checked(::close_range(3, ~0U, static_cast<int>(closing)), "close_range")));
  for (std::size_t fd = 0; fd < streams.size(); ++fd) {
    TRY(step("descriptors", checked(::dup2(streams[fd].get(), static_cast<int>(fd)), "dup2")));
  }
  for (std::size_t index = 0; index < kRaisedLimits.size(); ++index) {
    if (limits_before[index])
      TRY(step("limits", checked(::setrlimit(kRaisedLimits[index], &*limits_before[index]), "setrlimit")));
  }
  if (!streams.empty()) ::setsid();
  if (sandbox.launcher_group > 0) TRY(step("process group", checked(::setpgid(0, sandbox.launcher_group), "setpgid")));
  ::prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
  sigset_t none;
  ::sigemptyset(&none);
  return checked(::sigprocmask(SIG_SETMASK, &none, nullptr), "sigprocmask");
}

}  // namespace

void raise_own_limits() {
  for (std::size_t index = 0; index < kRaisedLimits.size(); ++index) {
    rlimit limit{};
    if (::getrlimit(kRaisedLimits[index], &limit) != 0 || limit.rlim_cur == limit.rlim_max) continue;
    limits_before[index] = limit;
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(kRaisedLimits[index], &limit);
  }
}

Result<Started> start_command(const Sandbox& sandbox, const Start& start, const std::vector<Fd>& streams) {
  const broker::Context& context = sandbox.context;
  const Fd workdir = TRY(open_beneath(context.places.root(), start.workdir, O_PATH | O_DIRECTORY));
  const bool is_worker = start.argv.empty();
  const std::vector<std::string> worker_argv{"sandbox-helper", start.undoes ? kUndoArgument : kWorkerArgument};
  std::vector<std::string> env = is_worker ? std::vector<std::string>{} : context.spec.env;
  env.push_back("PWD=" + join_path(context.spec.root(), start.workdir));
  const std::vector<char*> argv = exec_list(is_worker ? worker_argv : start.argv);
  std::vector<char*> envp = exec_list(env);

  const JobTraits job{is_worker, has_file_as_stream(streams), !context.spec.stand_ins.empty(),
                      !context.spec.allow_host.empty()};
  Started started{.filter = command_filter(context.plan, context.host, job)};
  Result<> confined = fail(Code::sandbox_unavailable, "the command's process was killed before it started");
  int listener = -1;
  char** const own_environment = std::exchange(environ, envp.data());
  const auto child = start_shared_child(
      [&] {
        confined = confine(sandbox, started.filter, workdir.get(), streams, listener);
        if (!confined) return 1;
        if (is_worker) {
          ::execveat(sandbox.program.get(), "", argv.data(), envp.data(), AT_EMPTY_PATH);
        } else {
          ::execvp(argv[0], argv.data());
        }
        started.exec_error = errno;
        return 1;
      },
      CLONE_FILES);
  if (started.exec_error == EACCES && !is_worker && start.argv[0].find('/') == std::string::npos &&
      !is_anywhere_on_path(start.argv[0])) {
    started.exec_error = ENOENT;
  }
  environ = own_environment;
  started.listener.reset(listener);
  started.pid = TRY(step("starting the command", child));
  TRY(confined);
  return started;
}

}  // namespace beneath
