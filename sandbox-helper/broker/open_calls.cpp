#include "sandbox-helper/broker/open_calls.hpp"

#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/kernel/landlock.hpp"
#include "sandbox-helper/broker/apply.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath::broker {
namespace {

bool only_reads(const Open& how) { return how.has(O_PATH) || (!how.is_for_changing() && !how.has(O_CREAT)); }

Last last_for(const Open& how) { return how.has(O_NOFOLLOW) || how.is_exclusive() ? Last::unfollowed : Last::followed; }

// A process may write a few of its own files in /proc, and a debugger those of what it started.
bool is_own_proc_file(TrappedCall& call, const Location& location) {
  const auto parts = split(location.path, '/');
  if (parts[0] != "proc" || (parts.size() != 3 && (parts.size() != 5 || parts[2] != "task"))) return false;
  const std::string_view name = parts.back();
  if (name != "mem" && name != "comm" && name != "oom_score_adj" && name != "coredump_filter") return false;
  const auto target = parse_number<pid_t>(parts[1]);
  const auto caller = call.process();
  return target && caller && (*target == *caller || *target == call.tid() || descends_from(*target, *caller));
}

// A session's leader that has no terminal gets the first that it opens.
bool wants_controlling_terminal(TrappedCall& call, const Open& how) {
  const auto process = call.process();
  if (how.has(O_NOCTTY) || (how.flags & O_ACCMODE) == O_WRONLY || !process) return false;
  return ::getsid(*process) == *process;
}

}  // namespace

CallResult OpenCalls::open(TrappedCall& call, int directory, std::uint64_t path, int flags, mode_t mode) {
  const Open how{flags, mode};
  if (only_reads(how)) return leave_read_to_kernel(call, {.fd = directory, .last = last_for(how)}, path, flags);
  // Some flags clash with O_DIRECTORY, and the kernel says so before it looks at the path.
  if (how.has(O_DIRECTORY) && ::openat(-1, "", flags, mode) < 0 && errno != ENOENT) return error(errno);
  // Before ABI 3, Landlock does not see a truncation by an open that asks for no write access.
  const bool unseen =
      how.has(O_TRUNC) && !how.has(O_ACCMODE) && context_.host.landlock_abi < landlock::kAbiWithTruncate;
  return serve(call, {.fd = directory, .last = last_for(how)}, path, how, !unseen);
}

CallResult OpenCalls::openat2(TrappedCall& call) {
  // The flags are in memory, so a call that went on could become any other open.
  const bool may_proceed = landlock_sees_every_open(context_.plan, context_.host);
  if (call.wide(3) < sizeof(open_how)) return error(EINVAL);
  if (call.wide(3) > 4096) return error(E2BIG);
  std::string bytes(call.wide(3), '\0');
  TRY(call.read(call.wide(2), bytes.data(), bytes.size()));
  open_how given{};
  bytes.copy(reinterpret_cast<char*>(&given), sizeof given);
  const Open how{static_cast<int>(given.flags), static_cast<mode_t>(given.mode)};
  const Subject subject{.fd = call.arg(0), .last = last_for(how), .resolve = given.resolve};
  if (only_reads(how) && may_proceed) return leave_read_to_kernel(call, subject, call.wide(1), how.flags);

  // The kernel checks the arguments before it looks at the path.
  ::syscall(SYS_openat2, -1, "", bytes.data(), bytes.size());
  if (errno != ENOENT) return error(errno);
  return only_reads(how) ? open_for_reading(call, subject, how.flags)
                         : serve(call, subject, call.wide(1), how, may_proceed);
}

// Landlock judges it, so we look only for a stand-in, and for a wait that the tracer must know of.
CallResult OpenCalls::leave_read_to_kernel(TrappedCall& call, Subject subject, std::uint64_t path, int flags) const {
  const bool may_wait = (flags & O_NONBLOCK) == 0 && call.tracer().follows(call.tid());
  if ((flags & (O_PATH | O_DIRECTORY)) != 0 || (!may_wait && context_.spec.stand_ins.empty())) return proceed();
  subject.path = call.read_text(path).value_or("");
  if (!may_wait && !stand_ins_.may_be_named_by(*subject.path)) return proceed();
  const auto location = locate_subject(call, bounds_, nullptr, subject);
  if (!location) return proceed();
  if (auto copy = stand_ins_.open(*location, flags)) return std::move(*copy);
  return proceed(S_ISFIFO(location->status().value_or(Status{}).stx_mode));
}

CallResult OpenCalls::open_for_reading(TrappedCall& call, Subject subject, int flags) {
  subject.path = TRY(call.read_text(call.wide(1)));
  TRY(call.require_free_descriptors());
  const Location location = TRY(locate_subject(call, bounds_, nullptr, subject));
  if (!location.parent) return error(ENOSYS);
  const Fd object = open_entry(location, O_PATH | (flags & (O_DIRECTORY | O_NOFOLLOW)), 0);
  const auto status = object ? status_of(object.get()) : std::nullopt;
  if (!status) return error(errno);
  if (S_ISLNK(status->stx_mode) && (flags & O_PATH) == 0) return error(ELOOP);

  // We can read more than the caller, so this is only for what it surely can. For the rest it must fall back on openat.
  const bool granted = bounds_.may_read(location) && !is_within("/proc", location.path);
  const bool ordinary = S_ISREG(status->stx_mode) || S_ISDIR(status->stx_mode);
  if (!granted || (!ordinary && !S_ISFIFO(status->stx_mode))) return error(ENOSYS);
  // An O_PATH descriptor cannot be handed over, but one for reading does all that it does.
  if ((flags & O_PATH) != 0) flags = (flags & O_CLOEXEC) | O_NONBLOCK;
  return ordinary ? call.as_caller([&] { return reopen(object.get(), flags); })
                  : fifos_.open(call, object.get(), flags);
}

CallResult OpenCalls::serve(TrappedCall& call, Subject subject, std::uint64_t path, const Open& how, bool may_proceed) {
  // Neither for reading nor for writing, so Landlock asks for no right.
  if ((how.flags & O_ACCMODE) == O_ACCMODE) return error(EACCES);
  subject.path = TRY(call.read_text(path));
  if (subject.path->empty()) return error(ENOENT);
  TRY(call.require_free_descriptors());
  // This cannot succeed, and the kernel knows best why not.
  if (how.has(O_CREAT) && subject.path->ends_with('/') && may_proceed) return proceed();

  const bool restricted = subject.resolve != 0;
  return committer_.commit(call, {"open", how, std::move(subject)}, [&](Result<Entry> entry) -> CallResult {
    if (!entry && !may_proceed) return Failure(entry.error());
    // A restricted walk is the kernel's, for which /proc/self is ours.
    if (!entry) return restricted ? proceed() : unlocated(entry.error());
    CallResult result = open_elsewhere(call, *entry, how);
    if (may_proceed || !result || !result->proceeds()) return result;
    if (is_within("/proc", entry->path) && !entry->status()) return error(errno);
    // Programs that use openat2 fall back on openat, which can be left to the kernel.
    return error(call.number() == SYS_openat2 ? ENOSYS : EACCES);
  });
}

CallResult OpenCalls::open_elsewhere(TrappedCall& call, Entry& entry, const Open& how) {
  if (entry.is(S_IFIFO) && is_in_writable_tree(bounds_, entry)) {
    // The name may have been given to a file, which must not be opened unjudged.
    TRY(entry.hold());
    if (!S_ISFIFO(entry.status().value_or(Status{}).stx_mode)) return error(EAGAIN);
    return fifos_.open(call, entry.object.get(), how.flags);
  }
  const bool may_wait = entry.is(S_IFIFO) && !entry.path.starts_with("pipe:");
  if (!entry.parent) return proceed(may_wait);
  if (entry.path != "/" && is_own_proc_file(call, entry)) {
    return call.as_caller([&] { return hand_over(open_entry(entry, how.flags, how.mode), how.has(O_CLOEXEC)); });
  }
  if (!context_.plan.namespaces && (entry.path == "/dev/ptmx" || parent_of(entry.path) == "/dev/pts")) {
    return open_terminal(call, entry, how);
  }
  const auto status = entry.status();
  const bool fails_anyway =
      status ? how.is_exclusive() || S_ISDIR(status->stx_mode) : !how.has(O_CREAT) && !context_.plan.namespaces;
  const bool may_succeed = entry.object || (status && S_ISCHR(status->stx_mode));
  if (!fails_anyway && !may_succeed) bounds_.log().note(Denial::Kind::write, "open", entry.path);
  return proceed(may_wait);
}

// Without namespaces the host's terminals lie beside the run's own.
CallResult OpenCalls::open_terminal(TrappedCall& call, const Entry& entry, const Open& how) {
  if (entry.name == "ptmx") {
    Reply master = TRY(call.as_caller([&] { return hand_over(open_entry(entry, how.flags, 0), how.has(O_CLOEXEC)); }));
    unsigned index = 0;
    if (::ioctl(master.descriptor.get(), TIOCGPTN, &index) == 0) {
      context_.endpoints.add(master.descriptor.get(), cat("/dev/pts/", index));
    }
    return master;
  }
  // Opened first and judged after, so that the number cannot have passed to another terminal in between.
  const Fd terminal = open_entry(entry, O_PATH, 0);
  if (!terminal || !bounds_.is_own_terminal(entry)) return proceed();
  const Reply opened = TRY(call.as_caller([&] { return reopen(terminal.get(), how.flags); }));
  Reply given = TRY(call.give(opened.descriptor.get(), opened.close_on_exec));
  if (wants_controlling_terminal(call, how)) call.tracer().give_terminal(call.tid(), static_cast<int>(given.value));
  return given;
}

}  // namespace beneath::broker
