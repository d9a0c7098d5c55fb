#include "launcher/launch/foreground.hpp"

#include <poll.h>
#include <sys/signalfd.h>

#include <csignal>

#include "common/base/file.hpp"

namespace beneath {
namespace {

// The terminal sends these to the whole process group, which the command is in too.
bool came_from_terminal(const signalfd_siginfo& signal) {
  const auto number = signal.ssi_signo;
  return signal.ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT || number == SIGTSTP ||
                                          number == SIGTTIN || number == SIGTTOU || number == SIGWINCH);
}

Result<Fd> catch_signals() {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int number :
       {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT}) {
    ::sigaddset(&set, number);
  }
  ::sigprocmask(SIG_BLOCK, &set, nullptr);
  Fd signals(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals) return fail_errno("signalfd");
  return signals;
}

struct Received {
  bool woken = false;      // From stop_with, which has dealt with the SIGCONT that did it.
  bool continued = false;  // So the stops that are reported by now are over.
  bool interrupt_key = false;
};

void pass_signals(const Fd& signals, const Channel& control, bool command_has_started, Received& received) {
  for (signalfd_siginfo signal{}; ::read(signals.get(), &signal, sizeof signal) == sizeof signal;) {
    if (signal.ssi_signo == SIGCONT || signal.ssi_signo == SIGTSTP) received.continued = signal.ssi_signo == SIGCONT;
    received.interrupt_key |= signal.ssi_signo == SIGINT && came_from_terminal(signal);
    if (signal.ssi_signo == SIGCONT && received.woken) continue;
    if (!command_has_started || !came_from_terminal(signal))
      (void)control.send(static_cast<SignalOrder>(signal.ssi_signo));
  }
  received.woken = false;
}

void set_blocked(int number, bool blocked) {
  sigset_t set;
  ::sigemptyset(&set);
  ::sigaddset(&set, number);
  ::sigprocmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &set, nullptr);
}

Fd open_terminal() { return open_at(AT_FDCWD, "/dev/tty", O_RDONLY | O_NONBLOCK).value_or(Fd()); }

// The shell watches us, not the command.
void stop_with(int number, const Channel& control, Received& received) {
  if (!received.continued) {
    if (number == SIGSTOP && !open_terminal()) return;
    ::raise(number);
    set_blocked(number, false);
    set_blocked(number, true);
    received.woken = true;
  }
  (void)control.send(kEndReportedStop);
}

// A shell in a PID namespace cannot name our process group, so it cannot hand the terminal back when it exits.
void reclaim_terminal() {
  const Fd terminal = open_terminal();
  const pid_t group = terminal ? ::tcgetpgrp(terminal.get()) : 0;
  if (group > 1 && ::kill(-group, 0) != 0 && errno == ESRCH) ::tcsetpgrp(terminal.get(), ::getpgrp());
}

// So that the other end of a pipe notices when the command closes its own.
void release_streams(const Fd& placeholder) {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) ::dup2(placeholder.get(), fd);
}

}  // namespace

Result<Outcome> run_in_foreground(HelperProcess& helper, const Spec& spec, const Command& command) {
  const Channel& control = helper.control();
  give_pipes(spec, command.streams);
  const Fd signals = TRY(catch_signals());
  TRY(helper.send_setup(HelperMode::one_command, spec));
  if (!has_network_grants(spec)) (void)control.send(command.as_start());
  TRY(helper.await_ready(spec));
  if (has_network_grants(spec)) TRY(control.send(command.as_start()));
  Received received;
  pass_signals(signals, control, false, received);
  release_streams(signals);

  for (;;) {
    std::array<pollfd, 2> watched{{{control.fd(), POLLIN, 0}, {signals.get(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), received.continued ? 0 : -1);
    pass_signals(signals, control, true, received);
    if (watched[0].revents == 0) {
      received.continued = false;
      continue;
    }
    auto report = control.receive<JobReport>();
    if (report && report->stopped_by != 0) {
      const int number = report->stopped_by;
      const bool stops = number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
      if (stops) stop_with(number, control, received);
      continue;
    }
    // It stays pending until follow_interrupt.
    const bool interrupted =
        report && report->outcome.end == Outcome::End::signalled && report->outcome.status == SIGINT;
    if (interrupted && received.interrupt_key) ::raise(SIGINT);
    reclaim_terminal();
    if (report) helper.leave_to_exit();
    return outcome_of(std::move(report), helper.network().get(), 0);
  }
}

void follow_interrupt() { set_blocked(SIGINT, false); }

}  // namespace beneath
