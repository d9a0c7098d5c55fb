#include "sandbox-helper/broker/open_calls.hpp"

#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/kernel/landlock.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath::broker {
namespace {

constexpr int kTmpfile = O_TMPFILE & ~O_DIRECTORY;
constexpr int kKnownFlags = O_ACCMODE | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC |
                            O_ASYNC | O_DIRECT | O_NOFOLLOW | O_NOATIME | O_CLOEXEC | O_PATH | O_TMPFILE;

bool is_exclusive(int flags) { return (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL); }
bool changes_content(int flags) { return (flags & (O_ACCMODE | O_TRUNC)) != 0; }
bool only_reads(int flags) { return (flags & O_PATH) != 0 || (!changes_content(flags) && (flags & O_CREAT) == 0); }

Last last_for(int flags) {
  return (flags & O_NOFOLLOW) != 0 || is_exclusive(flags) ? Last::unfollowed : Last::followed;
}

Fd open_there(const Location& location, int flags, mode_t mode) {
  const mode_t used = (flags & (O_CREAT | kTmpfile)) != 0 ? mode & 07777 : 0;
  const int no_terminal = (flags & O_PATH) != 0 ? 0 : O_NOCTTY;  // openat2 refuses the two together.
  return open_resolved(location.parent.get(), location.spelled().c_str(), (flags & kKnownFlags) | no_terminal, used,
                       RESOLVE_NO_SYMLINKS);
}

CallResult reopen(int object, int flags) {
  Fd file(::open(path_of_fd(object).c_str(), (flags & ~(O_NOFOLLOW | O_CREAT)) | O_CLOEXEC | O_NOCTTY));
  return hand_over(std::move(file), (flags & O_CLOEXEC) != 0);
}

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

}  // namespace

CallResult OpenCalls::open(TrappedCall& call, int directory, std::uint64_t path, int flags, mode_t mode) {
  if ((flags & O_PATH) != 0) return proceed();
  // Some flags clash with O_DIRECTORY, and the kernel says so before it looks at the path.
  if ((flags & O_DIRECTORY) != 0 && ::openat(-1, "", flags, mode) < 0 && errno != ENOENT) return error(errno);
  // Before ABI 3, Landlock does not see a truncation by an open that asks for no write access.
  const bool unseen = (flags & O_TRUNC) != 0 && (flags & O_ACCMODE) == O_RDONLY &&
                      gate_.context().host.landlock_abi < landlock::kAbiWithTruncate;
  return serve(call, directory, path, {flags, mode}, !unseen);
}

CallResult OpenCalls::openat2(TrappedCall& call) {
  // The flags are in memory, so a call that went on could become any other open.
  const bool may_proceed = landlock_sees_every_open(gate_.context().plan, gate_.context().host);
  if (call.wide(3) < sizeof(open_how)) return error(EINVAL);
  if (call.wide(3) > 4096) return error(E2BIG);
  std::string bytes(call.wide(3), '\0');
  TRY(call.read(call.wide(2), bytes.data(), bytes.size()));
  open_how how{};
  bytes.copy(reinterpret_cast<char*>(&how), sizeof how);
  const OpenRequest request{static_cast<int>(how.flags), static_cast<mode_t>(how.mode), how.resolve};
  if (only_reads(request.flags) && may_proceed) return proceed();

  // The kernel checks the arguments before it looks at the path.
  ::syscall(SYS_openat2, -1, "", bytes.data(), bytes.size());
  if (errno != ENOENT) return error(errno);
  if (only_reads(request.flags)) return open_for_reading(call, request);
  return serve(call, call.arg(0), call.wide(1), request, may_proceed);
}

CallResult OpenCalls::open_for_reading(TrappedCall& call, const OpenRequest& request) {
  const Places& places = gate_.context().places;
  const int flags = request.flags;
  const std::string text = TRY(call.read_text(call.wide(1)));
  const Location location = TRY(locate(call, places, call.arg(0), text, last_for(flags), request.resolve));
  if (!location.parent) return error(ENOSYS);
  const Fd object = open_there(location, O_PATH | (flags & (O_DIRECTORY | O_NOFOLLOW)), 0);
  const auto status = object ? status_of(object.get()) : std::nullopt;
  if (!status) return error(errno);
  if (S_ISLNK(status->stx_mode) && (flags & O_PATH) == 0) return error(ELOOP);
  // We can read more than the caller, so this is only for what it surely can. For the rest it must fall back on openat.
  const bool granted = gate_.may_read(location) && !is_within("/proc", location.path);
  const bool ordinary = S_ISREG(status->stx_mode) || S_ISDIR(status->stx_mode);
  if (!granted || (!ordinary && !S_ISFIFO(status->stx_mode))) return error(ENOSYS);
  // An O_PATH descriptor cannot be handed over, but one for reading does all that it does.
  if ((flags & O_PATH) != 0) return reopen(object.get(), (flags & O_CLOEXEC) | O_NONBLOCK);
  return ordinary ? reopen(object.get(), flags) : open_fifo(call, location, flags);
}

CallResult OpenCalls::serve(TrappedCall& call, int directory, std::uint64_t path, const OpenRequest& request,
                            bool may_proceed) {
  // Neither for reading nor for writing, so Landlock asks for no right.
  if ((request.flags & O_ACCMODE) == O_ACCMODE) return error(EACCES);
  const std::string text = TRY(call.read_text(path));
  // This cannot succeed, and the kernel knows best why not.
  const bool creates_directory = (request.flags & O_CREAT) != 0 && text.ends_with('/');
  if (creates_directory && may_proceed) return proceed();
  const Turn turn = gate_.take_turn();
  const auto location = gate_.find(call, "open", directory, text, last_for(request.flags), request.resolve);
  // A restricted walk is the kernel's, for which /proc/self is ours.
  if (!location && may_proceed && request.resolve != 0) return proceed();
  if (!location) return may_proceed ? unlocated(location.error()) : Failure(location.error());
  // The kernel would say so, but a directory that is opened again by its descriptor is not asked to be created.
  if (location->object && (request.flags & (O_CREAT | O_EXCL | O_DIRECTORY)) == O_CREAT &&
      S_ISDIR(location->status().value_or(Status{}).stx_mode)) {
    return error(EISDIR);
  }
  if (gate_.is_inside(*location, true)) return open_inside(call, *location, request);
  CallResult answer = open_outside(call, *location, request);
  if (may_proceed || !answer || answer->kind != Reply::Kind::proceed) return answer;
  if (is_within("/proc", location->path) && !location->status()) return error(errno);
  // Programs that use openat2 fall back on openat, which can be left to the kernel.
  return error(call.number() == SYS_openat2 ? ENOSYS : EACCES);
}

CallResult OpenCalls::open_fifo(const TrappedCall& call, const Location& location, int flags) {
  Fd fifo = TRY(location.object ? open_at(AT_FDCWD, path_of_fd(location.object.get()), O_PATH)
                                : open_at(location.parent.get(), location.name, O_PATH | O_NOFOLLOW));
  return background_.start(call, std::move(fifo), [flags](int object) { return reopen(object, flags); });
}

CallResult OpenCalls::open_inside(TrappedCall& call, const Location& location, const OpenRequest& request) {
  int flags = request.flags;
  const bool close_on_exec = (flags & O_CLOEXEC) != 0;
  if ((flags & (O_CREAT | kTmpfile)) != 0) TRY(call.assume_umask());
  // These make no name and change no file: they fail, or give a file that has no name.
  if ((flags & kTmpfile) != 0 || location.trailing_slash) {
    return hand_over(open_there(location, flags, request.mode), close_on_exec);
  }
  const auto status = is_exclusive(flags) ? std::nullopt : location.status();
  const mode_t mode = status ? status->stx_mode : request.mode;
  if (status && S_ISFIFO(mode) && (flags & O_DIRECTORY) == 0) return open_fifo(call, location, flags);

  const bool changes =
      status ? S_ISREG(mode) && changes_content(flags) && (flags & O_DIRECTORY) == 0 : (flags & O_CREAT) != 0;
  if (changes) {
    if (auto rule = gate_.objection(location, Change::write)) {
      if (is_exclusive(flags) && location.status()) return error(EEXIST);
      const auto kind = gate_.names().vetted_as(location.path);
      if (kind) return vetting_.open(*kind, location, status.has_value(), flags, request.mode);
      return gate_.refuse("open", location.path, std::move(*rule));
    }
    if (status && gate_.has_foreign_links(*status)) {
      if (::faccessat(location.parent.get(), location.name.c_str(), W_OK, 0) != 0) return error(errno);
      TRY(gate_.detach(location, *status, (flags & O_TRUNC) == 0));
    }
  }
  // Nothing that has turned up since we looked may be opened unjudged.
  if (!status && (flags & O_CREAT) == 0) return error(location.status() ? EAGAIN : errno);
  flags = status ? flags : flags | O_EXCL;
  Fd file = open_there(location, flags, request.mode);
  if (!file && errno == EEXIST && !is_exclusive(request.flags) && gate_.is_inside(location)) {
    return open_inside(call, location, request);
  }
  if (file && !status) {
    gate_.note_made(location);
    gate_.note_newest(file.get());
  }
  return hand_over(std::move(file), close_on_exec);
}

CallResult OpenCalls::open_outside(TrappedCall& call, const Location& location, const OpenRequest& request) {
  const Context& context = gate_.context();
  const int flags = request.flags;
  const bool close_on_exec = (flags & O_CLOEXEC) != 0;
  const auto status = location.status();
  const Place* place = context.places.writable_around(location.path);
  if (status && S_ISDIR(status->stx_mode) && (flags & kTmpfile) != 0 && gate_.is_inside_unsearchable(location)) {
    TRY(call.assume_umask());
    return hand_over(Fd(::openat(location.object.get(), ".", flags | O_CLOEXEC, request.mode)), close_on_exec);
  }
  if (status && !is_exclusive(flags) && gate_.is_inside_unsearchable(location)) {
    if (S_ISFIFO(status->stx_mode)) return open_fifo(call, location, flags);
    TRY(gate_.permit("open", location, Change::write));
    return reopen(location.object.get(), flags);
  }
  if (!location.parent) {
    // A file of the workspace that has lost the name by which it was opened.
    const bool ours = place != nullptr && status && gate_.has_only_own_names(*status) && !is_exclusive(flags);
    if (ours && S_ISFIFO(status->stx_mode)) return open_fifo(call, location, flags);
    return ours ? reopen(location.object.get(), flags) : proceed();
  }
  if (location.path != "/" && is_own_proc_file(call, location)) {
    return hand_over(open_there(location, flags, request.mode), close_on_exec);
  }
  if (place != nullptr && place->path == location.path && (flags & kTmpfile) != 0)
    return open_inside(call, location, request);
  if (!context.plan.namespaces && (location.path == "/dev/ptmx" || location.path == "/dev/pts/ptmx")) {
    Fd master = open_there(location, flags, request.mode);
    unsigned index = 0;
    if (master && ::ioctl(master.get(), TIOCGPTN, &index) == 0)
      context.endpoints.add(master.get(), cat("/dev/pts/", index));
    return hand_over(std::move(master), close_on_exec);
  }
  if (!context.plan.namespaces && parent_of(location.path) == "/dev/pts") {
    // Opened first and judged after, so that the number cannot have passed to another terminal in between.
    const Fd terminal = open_there(location, O_PATH, 0);
    if (terminal && context.endpoints.has(location.path)) return reopen(terminal.get(), flags);
  }
  const bool fails_anyway =
      status ? is_exclusive(flags) || S_ISDIR(status->stx_mode) : (flags & O_CREAT) == 0 && !context.plan.namespaces;
  const bool may_succeed = location.object || (status && S_ISCHR(status->stx_mode));
  return gate_.leave_to_kernel("open", location, !fails_anyway && !may_succeed);
}

}  // namespace beneath::broker
