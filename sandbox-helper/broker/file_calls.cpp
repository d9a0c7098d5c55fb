#include "sandbox-helper/broker/file_calls.hpp"

#include <linux/limits.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

#include "common/kernel/syscalls.hpp"

namespace beneath::broker {
namespace {

constexpr int kPathFlags = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;

// A subject as the call gives it.
struct Argument {
  int fd;
  std::optional<std::uint64_t> path;
  int flags = 0;  // kPathFlags
};

enum class TimeUnit { seconds, microseconds, nanoseconds };

// The arguments are checked in the kernel's order, so that a call with two faults gets the same errno value.
struct Decoder {
  TrappedCall& call;
  Committer& committer;

  Result<Subject> read(const Argument& given, Last last) const {
    Subject subject{.fd = given.fd, .last = last, .may_be_empty = (given.flags & AT_EMPTY_PATH) != 0};
    if (given.path) subject.path = TRY(call.read_text(*given.path));
    return subject;
  }

  // A command has no right to change a name, so whatever is not done here can be left to the kernel to refuse.
  CallResult on_name(const char* operation, Action action, const Argument& name,
                     const std::optional<Argument>& source = {}, Last source_last = Last::entry) const {
    auto subject = read(name, Last::entry);
    auto from = source ? read(*source, source_last) : Subject{};
    if (!subject || !from) return proceed();
    Mutation mutation{operation, std::move(action), std::move(*subject)};
    if (source) mutation.source = std::move(*from);
    return committer.commit(call, mutation);
  }

  CallResult on_file(const char* operation, Action action, const Argument& file) const {
    if ((file.flags & ~kPathFlags) != 0) return error(EINVAL);
    Subject subject = TRY(read(file, (file.flags & AT_SYMLINK_NOFOLLOW) != 0 ? Last::unfollowed : Last::followed));
    return committer.commit(call, {operation, std::move(action), std::move(subject)});
  }

  mode_t mode(int index) const { return static_cast<mode_t>(call.arg(index)); }
  CallResult mkdir(const Argument& name, int index) const { return on_name("mkdir", MakeDirectory{mode(index)}, name); }
  CallResult chmod(const Argument& file, int index) const { return on_file("chmod", SetMode{mode(index)}, file); }
  CallResult chown(const Argument& file, int index) const {
    return on_file("chown", SetOwner{static_cast<uid_t>(call.arg(index)), static_cast<gid_t>(call.arg(index + 1))},
                   file);
  }

  CallResult mknod(const Argument& name, int index) const {
    const MakeNode node{mode(index), static_cast<unsigned>(call.arg(index + 1))};
    if (::mknodat(-1, "", node.mode, node.device) != 0 && errno != ENOENT) return error(errno);
    return on_name("mknod", node, name);
  }

  CallResult symlink(const Argument& name) const {
    std::string target = TRY(call.read_text(call.wide(0)));
    if (target.empty()) return error(ENOENT);
    return on_name("symlink", MakeSymlink{std::move(target)}, name);
  }

  CallResult link(Argument from, const Argument& to, int flags) const {
    if ((flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)) != 0) return error(EINVAL);
    from.flags = flags & AT_EMPTY_PATH;
    return on_name("link", MakeLink{}, to, from, (flags & AT_SYMLINK_FOLLOW) != 0 ? Last::followed : Last::unfollowed);
  }

  CallResult rename(const Argument& from, const Argument& to, unsigned flags) const {
    // A whiteout would leave a new entry behind.
    if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE) return proceed();
    return on_name("rename", Rename{flags}, to, from);
  }

  CallResult remove(const Argument& name, int flags) const {
    if ((flags & ~AT_REMOVEDIR) != 0) return error(EINVAL);
    return on_name("remove", Remove{flags}, name);
  }

  Result<SetTimes> read_times(std::uint64_t address, TimeUnit unit) const {
    if (address == 0) return SetTimes{{{{0, UTIME_NOW}, {0, UTIME_NOW}}}};
    if (unit == TimeUnit::nanoseconds) return call.read<SetTimes>(address);
    if (unit == TimeUnit::seconds) {
      const auto given = TRY(call.read<utimbuf>(address));
      return SetTimes{{{{given.actime, 0}, {given.modtime, 0}}}};
    }
    const auto given = TRY(call.read<std::array<timeval, 2>>(address));
    SetTimes change{};
    for (const std::size_t i : {0, 1}) {
      if (given[i].tv_usec < 0 || given[i].tv_usec >= 1'000'000) return error(EINVAL);
      change.times[i] = {given[i].tv_sec, given[i].tv_usec * 1000};
    }
    return change;
  }

  CallResult set_times(const Argument& file, int index, TimeUnit unit) const {
    const SetTimes change = TRY(read_times(call.wide(index), unit));
    if (change.times[0].tv_nsec == UTIME_OMIT && change.times[1].tv_nsec == UTIME_OMIT) return Reply{};
    if (!file.path && file.fd == AT_FDCWD && (file.flags & ~kPathFlags) == 0) return error(EFAULT);
    if (!file.path && file.flags != 0) return error(EINVAL);
    return on_file("utimes", change, file);
  }

  CallResult truncate(const Argument& file) const {
    const auto length = static_cast<off_t>(call.wide(1));
    if (length < 0) return error(EINVAL);
    return on_file("truncate", Truncate{length}, file);
  }

  CallResult set_attribute(const Argument& file) const {
    if ((call.arg(4) & ~(XATTR_CREATE | XATTR_REPLACE)) != 0) return error(EINVAL);
    std::string name = TRY(read_attribute_name(call));
    if (call.wide(3) > XATTR_SIZE_MAX) return error(E2BIG);
    std::string value(call.wide(3), '\0');
    if (!value.empty()) TRY(call.read(call.wide(2), value.data(), value.size()));
    return on_file("setxattr", SetAttribute{std::move(name), std::move(value), call.arg(4)}, file);
  }

  CallResult remove_attribute(const Argument& file) const {
    std::string name = TRY(read_attribute_name(call));
    return on_file("removexattr", RemoveAttribute{std::move(name)}, file);
  }

  CallResult set_inode_flags() const {
    SetInodeFlags change{static_cast<std::uint32_t>(call.arg(1))};
    // FS_IOC_SETFLAGS reads only an int.
    TRY(call.read(call.wide(2), &change.value, change.request == sys::kSetFlags ? sizeof(int) : sizeof change.value));
    return on_file("chattr", change, {call.arg(0)});
  }
};

}  // namespace

Result<std::string> read_attribute_name(const TrappedCall& call) {
  auto name = call.read_text(call.wide(1));
  if (name ? name->empty() || name->size() > XATTR_NAME_MAX : name.error().error_number == ENAMETOOLONG)
    return error(ERANGE);
  return name;
}

std::optional<CallResult> serve_file_change(TrappedCall& call, Committer& committer) {
  const Decoder serve{call, committer};
  const auto at = [&](int index, int flags = 0) { return Argument{call.arg(index), call.wide(index + 1), flags}; };
  const auto path = [&](int index, int flags = 0) { return Argument{AT_FDCWD, call.wide(index), flags}; };
  const Argument descriptor{call.arg(0)};
  // For these calls a null path means the descriptor itself.
  const auto timed = [&](int flags) { return call.wide(1) != 0 ? at(0, flags) : Argument{call.arg(0), {}, flags}; };
  // clang-format off
  switch (call.number()) {
    case SYS_mkdirat:      return serve.mkdir(at(0), 2);
    case SYS_mknodat:      return serve.mknod(at(0), 2);
    case SYS_symlinkat:    return serve.symlink(at(1));
    case SYS_linkat:       return serve.link(at(0), at(2), call.arg(4));
    case SYS_renameat:     return serve.rename(at(0), at(2), 0);
    case SYS_renameat2:    return serve.rename(at(0), at(2), call.arg(4));
    case SYS_unlinkat:     return serve.remove(at(0), call.arg(2));
    case SYS_fchmod:       return serve.chmod(descriptor, 1);
    case SYS_fchmodat:     return serve.chmod(at(0), 2);
    case sys::kFchmodat2:  return serve.chmod(at(0, call.arg(3)), 2);
    case SYS_fchown:       return serve.chown(descriptor, 1);
    case SYS_fchownat:     return serve.chown(at(0, call.arg(4)), 2);
    case SYS_utimensat:    return serve.set_times(timed(call.arg(3)), 2, TimeUnit::nanoseconds);
    case SYS_truncate:     return serve.truncate(path(0));
    case SYS_setxattr:     return serve.set_attribute(path(0));
    case SYS_lsetxattr:    return serve.set_attribute(path(0, AT_SYMLINK_NOFOLLOW));
    case SYS_fsetxattr:    return serve.set_attribute(descriptor);
    case SYS_removexattr:  return serve.remove_attribute(path(0));
    case SYS_lremovexattr: return serve.remove_attribute(path(0, AT_SYMLINK_NOFOLLOW));
    case SYS_fremovexattr: return serve.remove_attribute(descriptor);
    case SYS_ioctl:        return serve.set_inode_flags();
#ifdef SYS_open  // aarch64 has only the forms with a directory argument.
    case SYS_mkdir:        return serve.mkdir(path(0), 1);
    case SYS_mknod:        return serve.mknod(path(0), 1);
    case SYS_symlink:      return serve.symlink(path(1));
    case SYS_link:         return serve.link(path(0), path(1), 0);
    case SYS_rename:       return serve.rename(path(0), path(1), 0);
    case SYS_unlink:       return serve.remove(path(0), 0);
    case SYS_rmdir:        return serve.remove(path(0), AT_REMOVEDIR);
    case SYS_chmod:        return serve.chmod(path(0), 1);
    case SYS_chown:        return serve.chown(path(0), 1);
    case SYS_lchown:       return serve.chown(path(0, AT_SYMLINK_NOFOLLOW), 1);
    case SYS_utime:        return serve.set_times(path(0), 1, TimeUnit::seconds);
    case SYS_utimes:       return serve.set_times(path(0), 1, TimeUnit::microseconds);
    case SYS_futimesat:    return serve.set_times(timed(0), 2, TimeUnit::microseconds);
#endif
    default:               return std::nullopt;
  }
  // clang-format on
}

}  // namespace beneath::broker
