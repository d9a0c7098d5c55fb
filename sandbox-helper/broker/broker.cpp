#include "sandbox-helper/broker/broker.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "common/base/file.hpp"
#include "common/kernel/syscalls.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath::broker {
namespace {

using Ipc = IpcCalls::Kind;
using Times = MetadataCalls::Times;

constexpr int kIoPriorityOfProcess = 1;

// A null path means the descriptor itself.
Subject timed_subject(const TrappedCall& call, int flags) {
  return {call.arg(0), call.wide(1) != 0 ? std::optional(call.wide(1)) : std::nullopt, flags};
}

}  // namespace

void Broker::serve_one() {
  const auto notification = listener_.receive();
  if (!notification) return;
  vetting_.settle(false);
  TrappedCall call(*notification, listener_, threads_);
  CallResult answer = dispatch(call);
  listener_.answer(call.id(), std::move(answer), sets_affinities_ ? std::nullopt : std::optional(call.tid()));
}

void Broker::tend() {
  vetting_.settle(false);
  background_.tend();
}

void Broker::finish(Outcome& outcome) {
  vetting_.settle(true);
  log_.move_into(outcome);
}

CallResult Broker::describe_sandbox() const {
  Fd description = TRY(checked_fd(::memfd_create("beneath", MFD_CLOEXEC), "memfd_create"));
  TRY(write_all(description.get(), wire::encode(context_.spec)));
  ::lseek(description.get(), 0, SEEK_SET);
  return hand_over(std::move(description), true);
}

CallResult Broker::dispatch(TrappedCall& call) {
  const auto at = [&](int index) { return PathArgument{call.arg(index), call.wide(index + 1)}; };
  const Subject by_fd{call.arg(0)};
  const Subject by_path{AT_FDCWD, call.wide(0)};
  const Subject by_link{AT_FDCWD, call.wide(0), AT_SYMLINK_NOFOLLOW};
  switch (call.number()) {
    case SYS_openat:
      return opens_.open(call, call.arg(0), call.wide(1), call.arg(2), call.arg(3));
    case SYS_openat2:
      return opens_.openat2(call);
    case SYS_umask:
      call.note_umask(call.arg(0));
      return proceed();

    case SYS_mkdirat:
      return names_.mkdir(call, at(0), call.arg(2));
    case SYS_mknodat:
      return names_.mknod(call, at(0), call.arg(2), static_cast<unsigned>(call.arg(3)));
    case SYS_symlinkat:
      return names_.symlink(call, call.wide(0), at(1));
    case SYS_linkat:
      return names_.link(call, at(0), at(2), call.arg(4));
    case SYS_renameat:
      return names_.rename(call, at(0), at(2), 0);
    case SYS_renameat2:
      return names_.rename(call, at(0), at(2), call.arg(4));
    case SYS_unlinkat:
      return names_.unlink(call, at(0), call.arg(2));

    case SYS_fchmod:
      return metadata_.chmod(call, by_fd, call.arg(1));
    case SYS_fchmodat:
      return metadata_.chmod(call, {call.arg(0), call.wide(1)}, call.arg(2));
    case sys::kFchmodat2:
      return metadata_.chmod(call, {call.arg(0), call.wide(1), call.arg(3)}, call.arg(2));
    case SYS_fchown:
      return metadata_.chown(call, by_fd, call.arg(1), call.arg(2));
    case SYS_fchownat:
      return metadata_.chown(call, {call.arg(0), call.wide(1), call.arg(4)}, call.arg(2), call.arg(3));
    case SYS_utimensat:
      return metadata_.set_times(call, timed_subject(call, call.arg(3)), call.wide(2), Times::nanoseconds);
    case SYS_truncate:
      return metadata_.truncate(call);
    case SYS_setxattr:
      return metadata_.set_xattr(call, by_path);
    case SYS_lsetxattr:
      return metadata_.set_xattr(call, by_link);
    case SYS_fsetxattr:
      return metadata_.set_xattr(call, by_fd);
    case SYS_removexattr:
      return metadata_.remove_xattr(call, by_path);
    case SYS_lremovexattr:
      return metadata_.remove_xattr(call, by_link);
    case SYS_fremovexattr:
      return metadata_.remove_xattr(call, by_fd);
    case SYS_ioctl:
      return metadata_.set_flags(call);
    case SYS_getxattr:
      return metadata_.get_xattr(call, by_path);
    case SYS_lgetxattr:
      return metadata_.get_xattr(call, by_link);
    case SYS_listxattr:
      return metadata_.list_xattrs(call, by_path);
    case SYS_llistxattr:
      return metadata_.list_xattrs(call, by_link);

    case SYS_inotify_init1:
      return watches_.init(call.arg(0));
    case SYS_inotify_add_watch:
      return watches_.add_watch(call);

    case SYS_socket:
      return sockets_.socket(call);
    case SYS_socketpair:
      return sockets_.socketpair(call, listener_);
    case SYS_bind:
      return sockets_.bind(call);
    case SYS_listen:
      return sockets_.listen(call);
    case SYS_connect:
      return sockets_.connect(call);

    case SYS_kill:
      return processes_.kill(call);
    case SYS_tkill:
    case SYS_tgkill:
    case SYS_rt_sigqueueinfo:
    case SYS_rt_tgsigqueueinfo:
      return processes_.aimed_at(call, "kill", call.arg(0));
    case SYS_pidfd_send_signal:
      return processes_.signal_by_pidfd(call);
    case SYS_fcntl:
      return processes_.set_owner(call);
    case SYS_prlimit64:
      return processes_.aimed_at(call, "prlimit", call.arg(0));
    case SYS_sched_setaffinity:
      sets_affinities_ = true;
      [[fallthrough]];
    case SYS_sched_setscheduler:
    case SYS_sched_setparam:
    case SYS_sched_setattr:
      return processes_.aimed_at(call, "renice", call.arg(0));
    case SYS_setpriority:
      return processes_.prioritize(call, PRIO_PROCESS);
    case SYS_ioprio_set:
      return processes_.prioritize(call, kIoPriorityOfProcess);
    case SYS_prctl:
      if (call.arg(0) == sys::kAskOuterBeneath) return describe_sandbox();
      // We could not read the calls of a process that is not dumpable.
      return call.wide(1) == 0 ? CallResult() : proceed();

    case SYS_shmget:
      return ipc_.get(call, Ipc::memory);
    case SYS_semget:
      return ipc_.get(call, Ipc::semaphores);
    case SYS_msgget:
      return ipc_.get(call, Ipc::messages);
    case SYS_shmat:
      return ipc_.use(call, Ipc::memory);
    case SYS_shmctl:
      return ipc_.use(call, Ipc::memory, call.arg(1));
    case SYS_semop:
    case SYS_semtimedop:
      return ipc_.use(call, Ipc::semaphores);
    case SYS_semctl:
      return ipc_.use(call, Ipc::semaphores, call.arg(2));
    case SYS_msgsnd:
    case SYS_msgrcv:
      return ipc_.use(call, Ipc::messages);
    case SYS_msgctl:
      return ipc_.use(call, Ipc::messages, call.arg(1));
    default:
      return dispatch_legacy(call);
  }
}

// The forms without a directory argument, which aarch64 does not have.
CallResult Broker::dispatch_legacy([[maybe_unused]] TrappedCall& call) {
#ifdef SYS_open
  const auto path = [&](int index) { return PathArgument{AT_FDCWD, call.wide(index)}; };
  const Subject by_path{AT_FDCWD, call.wide(0)};
  switch (call.number()) {
    case SYS_open:
      return opens_.open(call, AT_FDCWD, call.wide(0), call.arg(1), call.arg(2));
    case SYS_creat:
      return opens_.open(call, AT_FDCWD, call.wide(0), O_CREAT | O_WRONLY | O_TRUNC, call.arg(1));
    case SYS_mkdir:
      return names_.mkdir(call, path(0), call.arg(1));
    case SYS_mknod:
      return names_.mknod(call, path(0), call.arg(1), static_cast<unsigned>(call.arg(2)));
    case SYS_symlink:
      return names_.symlink(call, call.wide(0), path(1));
    case SYS_link:
      return names_.link(call, path(0), path(1), 0);
    case SYS_rename:
      return names_.rename(call, path(0), path(1), 0);
    case SYS_unlink:
      return names_.unlink(call, path(0), 0);
    case SYS_rmdir:
      return names_.unlink(call, path(0), AT_REMOVEDIR);
    case SYS_inotify_init:
      return watches_.init(0);
    case SYS_chmod:
      return metadata_.chmod(call, by_path, call.arg(1));
    case SYS_chown:
      return metadata_.chown(call, by_path, call.arg(1), call.arg(2));
    case SYS_lchown:
      return metadata_.chown(call, {AT_FDCWD, call.wide(0), AT_SYMLINK_NOFOLLOW}, call.arg(1), call.arg(2));
    case SYS_utime:
      return metadata_.set_times(call, by_path, call.wide(1), Times::seconds);
    case SYS_utimes:
      return metadata_.set_times(call, by_path, call.wide(1), Times::microseconds);
    case SYS_futimesat:
      return metadata_.set_times(call, timed_subject(call, 0), call.wide(2), Times::microseconds);
    default:
      break;
  }
#endif
  return error(ENOSYS);
}

}  // namespace beneath::broker
