#include "sandbox-helper/broker/process_calls.hpp"

#include <csignal>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath::broker {

CallResult ProcessCalls::aimed_at(const TrappedCall& call, const char* operation, pid_t target) {
  if (target <= 0 || target == call.tid() || descends_from(target, ::getpid())) return proceed();
  if (!kin_of(target)) return error(ESRCH);
  log_.note(Denial::Kind::process, operation, cat(target));
  return error(EPERM);
}

CallResult ProcessCalls::prioritize(const TrappedCall& call, int single_process) {
  if (call.arg(0) != single_process) return error(EPERM);
  return aimed_at(call, "renice", call.arg(1));
}

CallResult ProcessCalls::kill(TrappedCall& call) {
  const pid_t target = call.arg(0);
  if (target > 0) return aimed_at(call, "kill", target);
  // A group may have members outside the run, so ours are signalled one by one.
  const pid_t caller = TRY(call.process());
  const auto own = kin_of(caller);
  if (!own || target == INT32_MIN) return error(ESRCH);
  const pid_t group = target == 0 ? own->group : -target;
  CallResult answer = error(ESRCH);
  for (const pid_t process : descendants()) {
    const auto kin = kin_of(process);
    if (target == -1 ? process == caller : !kin || kin->group != group) continue;
    CallResult sent = relay(::kill(process, call.arg(1)));
    if (!answer) answer = std::move(sent);
  }
  return answer;
}

CallResult ProcessCalls::signal_by_pidfd(TrappedCall& call) {
  // The descriptor could be swapped, so the signal is sent from here.
  if (call.wide(2) != 0 || call.arg(3) != 0) return error(EINVAL);
  const auto description = read_file(AT_FDCWD, cat("/proc/", call.tid(), "/fdinfo/", call.arg(0)), 4096);
  const auto target = parse_number<pid_t>(proc_field(description.value_or(""), "Pid"));
  if (!target) return error(EBADF);
  if (*target <= 0) return error(ESRCH);
  TRY(aimed_at(call, "kill", *target));
  return relay(::kill(*target, call.arg(1)));
}

CallResult ProcessCalls::set_owner(const TrappedCall& call) {
  if (call.arg(2) < 0) return error(EPERM);
  return aimed_at(call, "fcntl", call.arg(2));
}

}  // namespace beneath::broker
