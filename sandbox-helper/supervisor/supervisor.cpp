#include "sandbox-helper/supervisor/supervisor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>
#include <memory>
#include <set>

#include "sandbox-helper/broker/broker.hpp"
#include "sandbox-helper/filter/seccomp.hpp"
#include "sandbox-helper/step.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Long enough for git to remove its lock files.
constexpr auto kGrace = 1000ms;

Result<Fd> watch_signals() {
  sigset_t set;
  ::sigemptyset(&set);
  ::sigaddset(&set, SIGCHLD);
  ::sigaddset(&set, SIGTERM);
  return checked_fd(::signalfd(-1, &set, SFD_CLOEXEC), "signalfd");
}

bool is_told_to_end(const Fd& signals) {
  signalfd_siginfo signal{};
  return ::read(signals.get(), &signal, sizeof signal) != sizeof signal || signal.ssi_signo == SIGTERM;
}

// The worker's broker writes the root alone, as the worker reads the root alone.
Result<> narrow_to_root(Places& places) {
  places.list.resize(1);
  const auto ruleset = TRY(landlock::Ruleset::make(landlock::kWrite, 0));
  TRY(ruleset.allow(places.root(), true, landlock::kWrite));
  if (places.undo_store) TRY(ruleset.allow(places.undo_store.get(), true, landlock::kWrite));
  return ruleset.enforce();
}

Result<std::unique_ptr<broker::Broker>> make_broker(const Sandbox& sandbox, const Start& start, Started& started) {
  if (!started.listener) return nullptr;
  Fd alarm = TRY(checked_fd(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd"));
  return std::make_unique<broker::Broker>(sandbox.context, start, std::move(started.listener), std::move(alarm),
                                          std::move(started.filter));
}

class Supervision {
 public:
  Supervision(const Channel& channel, Fd signals, pid_t command, std::unique_ptr<broker::Broker> broker,
              std::int64_t timeout_ms)
      : channel_(channel), signals_(std::move(signals)), command_(command), broker_(std::move(broker)) {
    if (timeout_ms > 0) deadline_ = Clock::now() + std::chrono::milliseconds(timeout_ms);
  }

  Result<Outcome> run() {
    bool served = true;
    while (!outcome_) {
      std::array<pollfd, 3> watched{
          {{broker_ ? broker_->fd() : -1, POLLIN, 0}, {signals_.get(), POLLIN, 0}, {channel_.fd(), POLLIN, 0}}};
      if (::poll(watched.data(), watched.size(), longest_wait()) < 0 && errno != EINTR) end(Outcome::End::cancelled);
      if (watched[0].revents != 0) served = broker_->wake();
      if (!served) end(Outcome::End::cancelled);
      // Orders first, so that one about the last stop is not taken to be about the next.
      if (watched[2].revents != 0) take_order();
      if (watched[1].revents != 0) take_signal();
      if (broker_) broker_->tend();
      keep_time();
    }
    outcome_->ended_stragglers = end_descendants() && outcome_->end == Outcome::End::exited;
    // This process is about to exit.
    if (broker_ && !broker_->finish(*outcome_)) std::ignore = broker_.release();
    if (!served) return step("broker", Result<Outcome>(fail_errno("pthread_create", EAGAIN)));
    return *outcome_;
  }

 private:
  void end(Outcome::End how, int status = 0) {
    if (!outcome_) outcome_ = timed_out_ ? Outcome{Outcome::End::timed_out} : Outcome{how, status};
  }

  int longest_wait() const {
    auto next = broker_ ? broker_->tend_at() : std::nullopt;
    if (deadline_ && (!next || *deadline_ < *next)) next = deadline_;
    if (!next) return -1;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(*next - Clock::now());
    return static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, 60'000));
  }

  void take_signal() {
    if (is_told_to_end(signals_)) return end(Outcome::End::cancelled);
    int status = 0;
    // A storm of stops must not keep us from the clock. Those that are left raise the signal again.
    int turns = 256;
    for (pid_t child = 0; turns > 0 && (child = ::waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
      if (--turns == 0) ::raise(SIGCHLD);
      if ((broker_ && !broker_->take_status(child, status)) || child != command_) continue;
      if (WIFSTOPPED(status)) (void)channel_.send(JobReport{.stopped_by = WSTOPSIG(status)});
      if (WIFEXITED(status)) end(Outcome::End::exited, WEXITSTATUS(status));
      if (WIFSIGNALED(status)) end(Outcome::End::signalled, WTERMSIG(status));
    }
  }

  void take_order() {
    const auto signal = channel_.receive<SignalOrder>();
    if (!signal) return end(Outcome::End::cancelled);
    if (outcome_) return;
    if (*signal != kEndReportedStop) return void(::kill(command_, *signal));
    siginfo_t change{};
    ::waitid(P_PID, command_, &change, WSTOPPED | WCONTINUED | WNOHANG | WNOWAIT);
    if (change.si_pid == 0) ::kill(command_, SIGCONT);
  }

  void keep_time() {
    const auto now = Clock::now();
    if (outcome_ || !deadline_ || now < *deadline_) return;
    if (timed_out_) return end(Outcome::End::timed_out);
    timed_out_ = true;
    deadline_ = now + kGrace;
    for (const pid_t process : descendants()) ::kill(process, SIGTERM);
  }

  const Channel& channel_;
  Fd signals_;
  pid_t command_;
  std::unique_ptr<broker::Broker> broker_;
  std::optional<Clock::time_point> deadline_;
  bool timed_out_ = false;
  std::optional<Outcome> outcome_;
};

Result<Outcome> run_job(Sandbox& sandbox, const Channel& channel) {
  TRY(step("subreaper", checked(::prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), "prctl")));
  Fd signals = TRY(watch_signals());
  std::array<pollfd, 2> watched{{{channel.fd(), POLLIN, 0}, {signals.get(), POLLIN, 0}}};
  if (::poll(watched.data(), watched.size(), -1) < 0 || watched[1].revents != 0) {
    // A probe's child may have left its SIGCHLD behind.
    if (is_told_to_end(signals)) return Outcome{Outcome::End::cancelled};
  }
  std::vector<Fd> streams;
  const Start start = TRY(channel.receive<Start>(&streams));
  if (start.argv.empty() && !start.undoes) TRY(step("Landlock", narrow_to_root(sandbox.context.places)));
  Started started = TRY(start_command(sandbox, start, streams));
  // Out of the launcher's session, where we would keep its group from counting as orphaned. A group's leader cannot
  // leave, so for an instant we are back in the launcher's.
  if (sandbox.launcher_group > 0) ::setpgid(0, sandbox.launcher_group);
  if (::setsid() < 0) ::setpgid(0, 0);
  // Off the command's streams, so that they close when it closes them.
  streams.clear();
  sandbox.context.places.close_unneeded();
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) ::dup3(signals.get(), fd, O_CLOEXEC);
  if (started.exec_error != 0) {
    const bool missing = started.exec_error == ENOENT || started.exec_error == ENOTDIR;
    return Outcome{missing ? Outcome::End::not_found : Outcome::End::not_executable, started.exec_error};
  }
  // After the start, or the command would inherit it, and before the first of its calls is read.
  if (sandbox.context.host.no_seccomp.empty()) TRY(step("seccomp", load_supervisor_filter()));
  auto broker = TRY(step("broker", make_broker(sandbox, start, started)));
  return Supervision(channel, std::move(signals), started.pid, std::move(broker), start.timeout_ms).run();
}

[[noreturn]] void become_supervisor(Sandbox& sandbox, const Channel& job, pid_t helper) {
  ::prctl(PR_SET_PDEATHSIG, SIGTERM, 0, 0, 0);
  if (::getppid() != helper) ::_exit(1);
  ::close(kControlFd);
  const JobReport report = supervise(sandbox, job);
  // If the helper has died, so that the job was cut short, the closed channel says so.
  if (::getppid() == helper) (void)job.send(report);
  ::_exit(0);
}

}  // namespace

JobReport supervise(Sandbox& sandbox, const Channel& channel) {
  auto outcome = run_job(sandbox, channel);
  end_descendants();
  return outcome ? JobReport{.outcome = std::move(*outcome)} : JobReport{.error = WireError::of(outcome.error())};
}

void serve_jobs(Sandbox& sandbox, const Channel& control) {
  sandbox.context.places.close_unneeded();
  const auto signals = watch_signals();
  bool healthy = signals && ::prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0;
  ::waitpid(-1, nullptr, WNOHANG);  // The child that probed the host.
  std::set<pid_t> supervisors;
  while (healthy) {
    std::array<pollfd, 2> watched{{{control.fd(), POLLIN, 0}, {signals->get(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), -1);
    if (watched[1].revents != 0) {
      healthy = !is_told_to_end(*signals);
      int status = 0;
      for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG)) > 0;) {
        // A supervisor that was killed has left its tree to us, and it cannot be told from the others.
        if (supervisors.erase(child) > 0 && status != 0) healthy = false;
      }
    } else if (watched[0].revents != 0) {
      std::vector<Fd> ends;
      if (!control.receive_bytes(&ends) || ends.size() != 1) break;
      const Channel job(std::move(ends[0]));
      const pid_t helper = ::getpid();
      const pid_t child = ::fork();
      if (child == 0) become_supervisor(sandbox, job, helper);
      if (child > 0) supervisors.insert(child);
      if (child < 0) (void)job.send(JobReport{.error = WireError::of(fail_errno("fork").value())});
    }
  }
  ::shutdown(control.fd(), SHUT_RDWR);
  // Each is left to end its own tree, since it may have files to judge afterwards.
  for (const pid_t supervisor : supervisors) ::kill(supervisor, SIGTERM);
  for (const pid_t supervisor : supervisors) ::waitpid(supervisor, nullptr, 0);
  end_descendants();
}

}  // namespace beneath
