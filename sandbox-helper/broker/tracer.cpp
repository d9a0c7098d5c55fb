#include "sandbox-helper/broker/tracer.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/broker/listener.hpp"
#include "sandbox-helper/filter/evaluate.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath::broker {
namespace {

using namespace std::chrono_literals;

constexpr long kOptions =
    PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
constexpr int kCallStop = SIGTRAP | 0x80;
constexpr auto kTimeForDebugger = 1s;

void resume(__ptrace_request how, pid_t thread, long signal = 0) { ::ptrace(how, thread, 0, signal); }

pid_t event_message(pid_t thread) {
  unsigned long message = 0;
  ::ptrace(PTRACE_GETEVENTMSG, thread, 0, &message);
  return static_cast<pid_t>(message);
}

std::string status_of_thread(pid_t thread) {
  return read_file(AT_FDCWD, cat("/proc/", thread, "/status"), 1 << 20).value_or("");
}

// The process that a new task was made by.
pid_t maker_of(pid_t child) {
  const std::string status = status_of_thread(child);
  const pid_t process = parse_number<pid_t>(proc_field(status, "Tgid")).value_or(0);
  return process != child ? process : parse_number<pid_t>(proc_field(status, "PPid")).value_or(0);
}

std::string socket_of(pid_t thread, const seccomp_data& call) {
  if (call.nr != SYS_connect) return "";
  return read_link(AT_FDCWD, cat("/proc/", thread, "/fd/", static_cast<int>(call.args[0]))).value_or("");
}

// These give EINTR whether or not a handler runs, and a traced thread is woken even by a signal that it ignores. With
// no time limit they can simply start again.
bool waits_for_ever(const seccomp_data& call) {
  switch (call.nr) {
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
      return static_cast<int>(call.args[3]) < 0;
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
      return call.args[3] == 0;
    case SYS_rt_sigtimedwait:
      return call.args[2] == 0;
    default:
      return call.nr == SYS_semop;
  }
}

void prevent_core(pid_t thread, int signal) {
  constexpr std::array kLeaveCores{SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
                                   SIGFPE,  SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};
  if (std::ranges::find(kLeaveCores, signal) == kLeaveCores.end()) return;
  const std::string status = status_of_thread(thread);
  for (const char* key : {"SigCgt", "SigIgn"}) {
    if ((parse_number<std::uint64_t>(proc_field(status, key), 16).value_or(0) >> (signal - 1) & 1) != 0) return;
  }
  // A limit of 1 also keeps it from a program that collects cores.
  rlimit limit{};
  ::prlimit(thread, RLIMIT_CORE, nullptr, &limit);
  limit.rlim_cur = std::min<rlim_t>(1, limit.rlim_max);
  ::prlimit(thread, RLIMIT_CORE, &limit, nullptr);
}

}  // namespace

void Tracer::on_main_thread(Lock& lock, const std::function<void()>& request) {
  if (closed_) return;
  requests_.push_back(&request);
  alarm_.ring();
  changed_.wait(lock, [&, round = rounds_served_] { return rounds_served_ != round; });
}

void Tracer::serve_requests() {
  Lock lock(mutex_);
  if (requests_.empty()) return;
  for (const auto* request : std::exchange(requests_, {})) (*request)();
  ++rounds_served_;
  lock.unlock();
  changed_.notify_all();
}

void Tracer::close() {
  const Lock lock(mutex_);
  closed_ = true;
  requests_.clear();
  tracees_.clear();
  ++rounds_served_;
  changed_.notify_all();
}

Tracer::Tracee* Tracer::seize(pid_t thread) {
  if (const auto known = tracees_.find(thread); known != tracees_.end()) return &known->second;
  std::erase_if(promised_, [now = Clock::now()](const auto& promise) { return promise.second < now; });
  if (promised_.contains(thread) || ::ptrace(PTRACE_SEIZE, thread, 0, kOptions) != 0) return nullptr;
  return &tracees_[thread];
}

bool Tracer::follows(pid_t thread) {
  const Lock lock(mutex_);
  const auto known = tracees_.find(thread);
  return known != tracees_.end() && known->second.followed;
}

bool Tracer::follow(pid_t process, bool undumpable) {
  bool any = false;
  Lock lock(mutex_);
  on_main_thread(lock, [&] {
    // A thread that is not yet ours may be making more.
    for (std::size_t before = ~std::size_t{0}; std::exchange(before, tracees_.size()) != tracees_.size();) {
      for (const pid_t thread : threads_of(process)) {
        Tracee* tracee = seize(thread);
        if (tracee == nullptr) continue;
        any = tracee->followed = true;
        tracee->undumpable |= undumpable;
      }
    }
  });
  return any;
}

bool Tracer::is_undumpable(pid_t thread) {
  const Lock lock(mutex_);
  const auto known = tracees_.find(thread);
  return known != tracees_.end() && known->second.undumpable;
}

void Tracer::make_dumpable(pid_t process) {
  const Lock lock(mutex_);
  for (const pid_t thread : threads_of(process)) {
    if (const auto known = tracees_.find(thread); known != tracees_.end()) known->second.undumpable = false;
  }
}

bool Tracer::release(pid_t thread, bool wait) {
  bool released = true;
  Lock lock(mutex_);
  on_main_thread(lock, [&] {
    // It may be a new task whose first stop we have not yet seen.
    if (::ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0) {
      Tracee& tracee = tracees_.contains(thread) ? tracees_[thread] : adopt(thread);
      // Only the thread itself can ask for a tracer then.
      released = !tracee.undumpable || !wait;
      tracee.followed = !released;
    }
    if (released) promised_[thread] = Clock::now() + kTimeForDebugger;
  });
  if (wait && released) changed_.wait_for(lock, kTimeForDebugger, [&] { return !tracees_.contains(thread); });
  return released;
}

bool Tracer::interrupt(pid_t thread) {
  bool done = false;
  Lock lock(mutex_);
  on_main_thread(lock, [&] { done = seize(thread) != nullptr && ::ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0; });
  return done;
}

void Tracer::give_terminal(pid_t thread, int fd) {
  Lock lock(mutex_);
  on_main_thread(lock, [&] {
    Tracee* tracee = seize(thread);
    if (tracee == nullptr) return;
    tracee->errand = Errand{fd};
    resume(PTRACE_INTERRUPT, thread);
  });
}

void Tracer::note_wait(const seccomp_notif& call) {
  const auto thread = static_cast<pid_t>(call.pid);
  const Lock lock(mutex_);
  const auto known = tracees_.find(thread);
  if (known != tracees_.end()) known->second.wait = Wait{call.data, socket_of(thread, call.data)};
}

void Tracer::note_call(pid_t thread) {
  const Lock lock(mutex_);
  if (const auto known = tracees_.find(thread); known != tracees_.end()) known->second.wait.reset();
}

// A new task runs nothing before its first stop.
Tracer::Tracee& Tracer::adopt(pid_t child) {
  const bool any = std::ranges::any_of(tracees_, [](const auto& other) { return other.second.undumpable; });
  const auto maker = any ? tracees_.find(maker_of(child)) : tracees_.end();
  const bool undumpable = maker != tracees_.end() && maker->second.undumpable;
  return tracees_[child] = {.followed = true, .undumpable = undumpable};
}

void Tracer::mend_result(pid_t thread, Tracee& tracee) {
  auto stopped = StoppedThread::after_call(thread);
  if (!stopped) return;
  const seccomp_data call = stopped->call();
  if (stopped->result() == -EINTR && waits_for_ever(call)) stopped->set_result(-kRestartIfUnhandled);
  if (stopped->result() != -kRestartIfAsked || evaluate_filter(filter_, call) != SECCOMP_RET_USER_NOTIF) return;
  const auto& wait = tracee.wait;
  const bool really_waited = wait && wait->call.nr == call.nr && std::ranges::equal(wait->call.args, call.args) &&
                             wait->socket == socket_of(thread, call);
  if (!really_waited) stopped->set_result(-kRestartAlways);
}

// True while it lasts. No handler may run meanwhile, since the registers are not the program's.
bool Tracer::run_errand(pid_t thread, Tracee& tracee, bool at_call) {
  Errand& errand = *tracee.errand;
  const auto set_mask = [&](std::uint64_t mask) { ::ptrace(PTRACE_SETSIGMASK, thread, sizeof mask, &mask); };
  if (!errand.from) {
    errand.from = StoppedThread::after_call(thread);
    if (errand.from) {
      ::ptrace(PTRACE_GETSIGMASK, thread, sizeof errand.signal_mask, &errand.signal_mask);
      set_mask(~std::uint64_t{0});
      errand.from->aim_at_ioctl(errand.terminal, TIOCSCTTY);
      return true;
    }
  } else if (!at_call || --errand.stops_left > 0) {
    return true;
  } else {
    errand.from->restore();
    set_mask(errand.signal_mask);
  }
  tracee.errand.reset();
  return false;
}

void Tracer::forget(pid_t thread) {
  if (tracees_.erase(thread) > 0) changed_.notify_all();
}

bool Tracer::take(pid_t thread, int status) {
  const Lock lock(mutex_);
  if (!WIFSTOPPED(status)) {
    forget(thread);
    return true;
  }
  const int event = status >> 16;
  const int signal = WSTOPSIG(status);
  const auto known = tracees_.find(thread);
  // The stop of a child that we do not trace has no event. The first stop of a new tracee has one.
  if (known == tracees_.end() && event == 0) return true;
  Tracee& tracee = known != tracees_.end() ? known->second : adopt(thread);
  const bool group_stop = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
  const int to_deliver = event == 0 && signal != kCallStop ? signal : 0;

  if (event == PTRACE_EVENT_EXEC) {
    // Its handlers are gone. A thread that execs takes over the id of the first.
    if (const pid_t before = event_message(thread); before != thread) forget(before);
    tracee = {};
  } else if (to_deliver != 0) {
    mend_result(thread, tracee);
    if (tracee.undumpable) prevent_core(thread, signal);
  }

  if (tracee.errand && !group_stop && run_errand(thread, tracee, signal == kCallStop)) {
    resume(PTRACE_SYSCALL, thread, to_deliver);
  } else if (tracee.followed || tracee.errand) {
    resume(group_stop ? PTRACE_LISTEN : PTRACE_CONT, thread, to_deliver);
  } else {
    resume(PTRACE_DETACH, thread, to_deliver);
    forget(thread);
    return false;
  }
  return group_stop;
}

}  // namespace beneath::broker
