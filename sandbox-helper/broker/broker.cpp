#include "sandbox-helper/broker/broker.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "common/base/file.hpp"
#include "common/kernel/syscalls.hpp"
#include "sandbox-helper/broker/file_calls.hpp"
#include "sandbox-helper/broker/signal_calls.hpp"
#include "sandbox-helper/journal/restorer.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath::broker {
namespace {

using namespace std::chrono_literals;
using Ipc = IpcCalls::Kind;

constexpr int kIoPriorityOfProcess = 1;
[[maybe_unused]] constexpr int kCreatFlags = O_CREAT | O_WRONLY | O_TRUNC;
constexpr Clock::duration kTendingInterval = 5ms;

}  // namespace

Broker::Broker(const Context& context, const Start& start, Fd listener, Fd alarm, std::vector<sock_filter> filter)
    : context_(context),
      start_(start),
      listener_(std::move(listener)),
      alarm_(std::move(alarm)),
      tracer_(alarm_, std::move(filter)),
      servers_(listener_, alarm_, [this](const seccomp_notif& notification) {
        TrappedCall call(notification, services_);
        tracer_.note_call(call.tid());
        call.answer(dispatch(call));
      }) {}

bool Broker::wake() {
  if (!servers_.started()) {
    // No thread is made for a command that makes no trapped call.
    if (listener_.is_deserted()) return deserted_ = true;
    if (!servers_.start()) return false;
  }
  alarm_.reset();
  tracer_.serve_requests();
  if (!tend_at_) tend_at_ = Clock::now() + kTendingInterval;
  return true;
}

// What a step is called in the journal.
std::string Broker::title_of(const Start& start) {
  constexpr std::size_t kLongest = 200;
  if (start.argv.empty()) return start.undoes ? "undo" : "a file tool";
  const bool is_script = start.argv.size() > 2 && start.argv[start.argv.size() - 2] == "-c";
  return std::string(clip(is_script ? start.argv.back() : join(start.argv, " "), kLongest));
}

std::optional<Clock::time_point> Broker::tend_at() {
  const auto for_journal = committer_.journal().tend_at();
  return tend_at_ && for_journal ? std::min(tend_at_, for_journal) : std::max(tend_at_, for_journal);
}

void Broker::tend() {
  committer_.journal().tend();
  if (!tend_at_ || Clock::now() < *tend_at_) return;
  const bool serving = servers_.watch();
  const bool waiting = waits_.watch();
  committer_.tend();
  tend_at_.reset();
  if (serving || waiting || !committer_.idle()) tend_at_ = Clock::now() + kTendingInterval;
}

bool Broker::finish(Outcome& outcome) {
  tracer_.close();
  const bool ended = servers_.stop([&] { waits_.watch(); });
  committer_.finish();
  if (ended) committer_.journal().finish(outcome);
  log_.move_into(outcome);
  return ended;
}

CallResult Broker::describe_sandbox() const {
  Fd description = TRY(checked_fd(::memfd_create("beneath", MFD_CLOEXEC), "memfd_create"));
  Spec spec = context_.spec;
  spec.names.named_outside.clear();
  TRY(write_all(description.get(), wire::encode(spec)));
  ::lseek(description.get(), 0, SEEK_SET);
  return hand_over(std::move(description), true);
}

CallResult Broker::prctl(TrappedCall& call) {
  if (call.arg(0) != sys::kAskOuterBeneath) return serve_dumpable(call);
  if (call.arg(1) == 0) return describe_sandbox();
  if (call.arg(1) == sys::kCarryOutOrders && start_.undoes) return journal::restore(call, committer_, bounds_);
  if (call.arg(1) != sys::kEndStep || !start_.argv.empty()) return error(EPERM);
  committer_.journal().end_step();
  return Reply{};
}

CallResult Broker::limit(TrappedCall& call, pid_t target, int resource, bool sets) {
  TRY(processes_.aimed_at(call, "prlimit", target));
  if (sets && resource == RLIMIT_LOCKS) TRY(own_domains_.permit_new_limit(target != 0 ? target : call.tid()));
  return proceed();
}

CallResult Broker::affinity(TrappedCall& call) {
  if (call.arg(0) != call.tid()) tethers_.end();
  return call.number() == SYS_sched_getaffinity ? proceed() : processes_.aimed_at(call, "renice", call.arg(0));
}

CallResult Broker::dispatch(TrappedCall& call) {
  // clang-format off
  switch (call.number()) {
    case SYS_openat:                  return opens_.open(call, call.arg(0), call.wide(1), call.arg(2), call.arg(3));
    case SYS_openat2:                 return opens_.openat2(call);
#ifdef SYS_open
    case SYS_open:                    return opens_.open(call, AT_FDCWD, call.wide(0), call.arg(1), call.arg(2));
    case SYS_creat:                   return opens_.open(call, AT_FDCWD, call.wide(0), kCreatFlags, call.arg(1));
    case SYS_inotify_init:            return looks_.make_instance(0);
#endif
    case SYS_inotify_init1:           return looks_.make_instance(call.arg(0));
    case SYS_inotify_add_watch:       return looks_.add_watch(call);
    case SYS_getxattr:                return looks_.get_attribute(call, Last::followed);
    case SYS_lgetxattr:               return looks_.get_attribute(call, Last::unfollowed);
    case SYS_listxattr:               return looks_.list_attributes(call, Last::followed);
    case SYS_llistxattr:              return looks_.list_attributes(call, Last::unfollowed);

    case SYS_socket:                  return sockets_.socket(call);
    case SYS_socketpair:              return sockets_.socketpair(call);
    case SYS_bind:                    return sockets_.bind(call);
    case SYS_listen:                  return sockets_.listen(call);
    case SYS_connect:                 return sockets_.connect(call);
    case SYS_sendto:                  return sockets_.messages().sendto(call);
    case SYS_sendmsg:                 return sockets_.messages().sendmsg(call);
    case SYS_sendmmsg:                return sockets_.messages().sendmmsg(call);
    case SYS_recvfrom:                return sockets_.messages().recvfrom(call);
    case SYS_recvmsg:                 return sockets_.messages().recvmsg(call);
    case SYS_getsockname:             return sockets_.messages().getsockname(call);

    case SYS_rt_sigaction:            return serve_sigaction(call);
    case SYS_ptrace:                  return serve_ptrace(call);
    case SYS_prctl:                   return prctl(call);
    case SYS_landlock_create_ruleset: return own_domains_.create_ruleset(call);
    case SYS_landlock_restrict_self:  return own_domains_.restrict_self(call);

    case SYS_kill:                    return processes_.kill(call);
    case SYS_tkill:
    case SYS_tgkill:
    case SYS_rt_sigqueueinfo:
    case SYS_rt_tgsigqueueinfo:       return processes_.aimed_at(call, "kill", call.arg(0));
    case SYS_pidfd_send_signal:       return processes_.signal_by_pidfd(call);
    case SYS_fcntl:                   return processes_.set_owner(call);
    case SYS_prlimit64:               return limit(call, call.arg(0), call.arg(1), call.wide(2) != 0);
    case SYS_setrlimit:               return limit(call, 0, call.arg(0), true);
    case SYS_sched_getaffinity:
    case SYS_sched_setaffinity:       return affinity(call);
    case SYS_sched_setscheduler:
    case SYS_sched_setparam:
    case SYS_sched_setattr:           return processes_.aimed_at(call, "renice", call.arg(0));
    case SYS_setpriority:             return processes_.prioritize(call, PRIO_PROCESS);
    case SYS_ioprio_set:              return processes_.prioritize(call, kIoPriorityOfProcess);

    case SYS_shmget:                  return ipc_.get(call, Ipc::memory);
    case SYS_semget:                  return ipc_.get(call, Ipc::semaphores);
    case SYS_msgget:                  return ipc_.get(call, Ipc::messages);
    case SYS_shmat:                   return ipc_.use(call, Ipc::memory);
    case SYS_shmctl:                  return ipc_.use(call, Ipc::memory, call.arg(1));
    case SYS_semop:
    case SYS_semtimedop:              return ipc_.use(call, Ipc::semaphores);
    case SYS_semctl:                  return ipc_.use(call, Ipc::semaphores, call.arg(2));
    case SYS_msgsnd:
    case SYS_msgrcv:                  return ipc_.use(call, Ipc::messages);
    case SYS_msgctl:                  return ipc_.use(call, Ipc::messages, call.arg(1));
    default:                          return serve_file_change(call, committer_).value_or(error(ENOSYS));
  }
  // clang-format on
}

}  // namespace beneath::broker
