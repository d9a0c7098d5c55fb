#include "sandbox-helper/broker/waits.hpp"

#include <fcntl.h>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/broker/servers.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath::broker {
namespace {

constexpr std::uint64_t set_of(std::initializer_list<int> signals) {
  std::uint64_t set = 0;
  for (const int signal : signals) set |= std::uint64_t{1} << (signal - 1);
  return set;
}

}  // namespace

PendingSignals::PendingSignals(pid_t thread) {
  const std::string status = read_file(AT_FDCWD, cat("/proc/", thread, "/status"), 1 << 20).value_or("");
  const auto set = [&](const char* key) {
    return parse_number<std::uint64_t>(proc_field(status, key), 16).value_or(0);
  };
  const std::uint64_t handled = set("SigCgt");
  // A traced thread is sent even those that it ignores.
  const std::uint64_t ignored = set("SigIgn") | (set_of({SIGCHLD, SIGCONT, SIGURG, SIGWINCH}) & ~handled);
  const std::uint64_t heeded = ~(set("SigBlk") | ignored);
  own = set("SigPnd") & heeded;
  shared = set("ShdPnd") & heeded;
  fatal = ((own | shared) & ~handled & ~set_of({SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU})) != 0;
  first_thread = proc_field(status, "Tgid") == cat(thread);
  only_thread = proc_field(status, "Threads") == "1";
}

CallResult Waits::run(const seccomp_notif& call, const std::function<CallResult()>& work) {
  const auto caller = static_cast<pid_t>(call.pid);
  std::unique_lock lock(mutex_);
  if (waits_.empty()) alarm_.ring();
  const auto wait = waits_.insert(waits_.end(), {call.id, caller, ::pthread_self()});
  const auto is_wanted = [&] { return !wait->interrupted && listener_.is_waiting(call.id); };
  CallResult result;
  do {
    lock.unlock();
    result = work();
    lock.lock();
  } while (!result && result.error().error_number == EINTR && is_wanted());
  waits_.erase(wait);
  lock.unlock();
  if (result || result.error().error_number != EINTR) return result;

  // The kernel acts on a request to restart only for a thread that it has marked as having a signal.
  const PendingSignals pending(caller);
  const bool marked = pending.own != 0 || (pending.shared != 0 && pending.only_thread) || tracer_.interrupt(caller);
  if (marked) tracer_.note_wait(call);
  return error(marked ? kRestartIfAsked : EINTR);
}

bool Waits::is_over(Wait& wait) const {
  if (wait.interrupted || !listener_.is_waiting(wait.id)) return true;
  const PendingSignals pending(wait.caller);
  wait.looks_with_signal = pending.shared != 0 ? wait.looks_with_signal + 1 : 0;
  // The kernel prefers the first thread, and a thread that is free to take a signal does so at once.
  return pending.own != 0 || wait.looks_with_signal > (pending.only_thread ? 0 : pending.first_thread ? 1 : 4);
}

bool Waits::watch() {
  // However many wait, looking after them takes a small share of one processor.
  constexpr std::size_t kAtOnce = 16;
  const std::lock_guard lock(mutex_);
  if (waits_.empty()) return false;
  for (std::size_t left = std::min(waits_.size(), kAtOnce); left > 0; --left) {
    Wait& wait = waits_.front();
    wait.interrupted = is_over(wait);
    if (wait.interrupted) ::pthread_kill(wait.thread, kInterruptSignal);
    waits_.splice(waits_.end(), waits_, waits_.begin());
  }
  return true;
}

}  // namespace beneath::broker
