#include "sandbox-helper/broker/metadata_calls.hpp"

#include <linux/fs.h>
#include <linux/limits.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

#include <array>

#include "common/base/file.hpp"
#include "common/kernel/syscalls.hpp"

namespace beneath::broker {
namespace {

Result<std::string> read_attribute_name(const TrappedCall& call) {
  auto name = call.read_text(call.wide(1));
  if (name ? name->empty() || name->size() > XATTR_NAME_MAX : name.error().error_number == ENAMETOOLONG)
    return error(ERANGE);
  return name;
}

// The call's argument `index` is a buffer, and the next its size.
CallResult fill_buffer(const TrappedCall& call, int index, const std::function<ssize_t(char*, std::size_t)>& fetch) {
  std::string bytes(std::min<std::uint64_t>(call.wide(index + 1), XATTR_SIZE_MAX), '\0');
  const Reply reply = TRY(relay(fetch(bytes.data(), bytes.size())));
  if (!bytes.empty() && reply.value > 0) TRY(call.write(call.wide(index), bytes.data(), reply.value));
  return Reply{Reply::Kind::value, reply.value};
}

}  // namespace

Result<Fd> MetadataCalls::open_file(TrappedCall& call, int fd) const {
  if (!gate_.context().host.pidfd_getfd) {
    TRY(call.require_open(fd));
    return call.open_place(fd);
  }
  Fd file = TRY(call.borrow(fd));
  if ((::fcntl(file.get(), F_GETFL) & O_PATH) != 0) return error(EBADF);
  return file;
}

Result<Location> MetadataCalls::find(TrappedCall& call, const char* operation, const Subject& subject) {
  const Places& places = gate_.context().places;
  const std::string text = TRY(call.read_text(*subject.path));
  if (text.empty() && (subject.flags & AT_EMPTY_PATH) != 0)
    return locate_object(places, TRY(call.open_place(subject.fd)));
  const Last last = (subject.flags & AT_SYMLINK_NOFOLLOW) != 0 ? Last::unfollowed : Last::followed;
  Location location = TRY(gate_.find(call, operation, subject.fd, text, last));
  TRY(location.hold());
  return location;
}

CallResult MetadataCalls::serve(TrappedCall& call, const Subject& subject, const Edit& edit) {
  if ((subject.flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) != 0) return error(EINVAL);
  Fd file = subject.path ? Fd() : TRY(open_file(call, subject.fd));
  if (file && gate_.is_newest(file.get())) return relay(edit.apply(file.get()));
  const Turn turn = gate_.take_turn();
  Location location =
      TRY(file ? locate_object(gate_.context().places, std::move(file)) : find(call, edit.operation, subject));
  const auto status = location.status();
  if (!status) return error(errno);
  const bool harmless = edit.is_harmless && edit.is_harmless(location, *status);
  if (gate_.is_inside(location) || gate_.is_inside_unsearchable(location)) {
    if (!harmless) TRY(gate_.permit(edit.operation, location, edit.change));
    if (gate_.has_foreign_links(*status)) {
      if (edit.change == Change::write && ::access(path_of_fd(location.object.get()).c_str(), W_OK) != 0)
        return error(errno);
      if (TRY(gate_.detach(location, *status, true))) {
        location.object = TRY(open_at(location.parent.get(), location.name, O_PATH | O_NOFOLLOW));
      }
    }
    return relay(edit.apply(location.object.get()));
  }
  // What has no name, or only names that this run gave it, is nobody else's.
  const bool is_stream = location.path.starts_with("pipe:") || location.path.starts_with("socket:");
  if (!location.parent && (is_stream || gate_.has_only_own_names(*status))) {
    return relay(edit.apply(location.object.get()));
  }
  gate_.log().note(edit.change == Change::write ? Denial::Kind::write : Denial::Kind::metadata, edit.operation,
                   location.path);
  return error(edit.change == Change::write ? EACCES : EPERM);
}

CallResult MetadataCalls::chmod(TrappedCall& call, const Subject& subject, mode_t mode) {
  const auto apply = [&](int object) {
    // The quick way fails for an O_PATH descriptor.
    if (const int result = ::fchmod(object, mode); result == 0 || errno != EBADF) return result;
    // Older kernels would change a link's own mode this way.
    if (!S_ISLNK(status_of(object).value_or(Status{}).stx_mode)) return ::chmod(path_of_fd(object).c_str(), mode);
    errno = EOPNOTSUPP;
    return -1;
  };
  // git init flips this bit of its config to learn whether modes work.
  const auto is_harmless = [&](const Location& location, const Status& status) {
    const mode_t changed = (status.stx_mode ^ mode) & 07777;
    // The owner can always open a directory again, and with the mode that it usually has.
    const bool reopens = (changed & S_IRWXU) != 0 && (changed & ~(mode & 0755)) == 0;
    if (S_ISDIR(status.stx_mode) && reopens) return true;
    return changed == 0 || (changed == S_IXUSR && gate_.names().vetted_as(location.path) == Vetted::config);
  };
  return serve(call, subject, {"chmod", apply, is_harmless});
}

CallResult MetadataCalls::chown(TrappedCall& call, const Subject& subject, uid_t owner, gid_t group) {
  return serve(call, subject,
               {"chown", [&](int object) { return ::fchownat(object, "", owner, group, AT_EMPTY_PATH); },
                [&](const Location&, const Status& status) { return group == status.stx_gid || group == ~gid_t{0}; }});
}

CallResult MetadataCalls::set_times(TrappedCall& call, const Subject& subject, std::uint64_t address, Times unit) {
  std::array<timespec, 2> times{{{0, UTIME_NOW}, {0, UTIME_NOW}}};
  if (address != 0 && unit == Times::nanoseconds) {
    times = TRY(call.read<decltype(times)>(address));
  } else if (address != 0 && unit == Times::microseconds) {
    const auto given = TRY(call.read<std::array<timeval, 2>>(address));
    for (const std::size_t i : {0, 1}) {
      if (given[i].tv_usec < 0 || given[i].tv_usec >= 1'000'000) return error(EINVAL);
      times[i] = {given[i].tv_sec, given[i].tv_usec * 1000};
    }
  } else if (address != 0) {
    const auto given = TRY(call.read<utimbuf>(address));
    times = {{{given.actime, 0}, {given.modtime, 0}}};
  }
  if (times[0].tv_nsec == UTIME_OMIT && times[1].tv_nsec == UTIME_OMIT) return Reply{};
  const bool known_flags = (subject.flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) == 0;
  if (!subject.path && subject.fd == AT_FDCWD && known_flags) return error(EFAULT);
  if (!subject.path && subject.flags != 0) return error(EINVAL);
  return serve(call, subject,
               {"utimes", [&](int object) { return ::utimensat(object, "", times.data(), AT_EMPTY_PATH); }});
}

CallResult MetadataCalls::truncate(TrappedCall& call) {
  const auto length = static_cast<off_t>(call.wide(1));
  if (length < 0) return error(EINVAL);
  return serve(
      call, {AT_FDCWD, call.wide(0)},
      {"truncate", [&](int object) { return ::truncate(path_of_fd(object).c_str(), length); }, {}, Change::write});
}

CallResult MetadataCalls::set_xattr(TrappedCall& call, const Subject& subject) {
  if ((call.arg(4) & ~(XATTR_CREATE | XATTR_REPLACE)) != 0) return error(EINVAL);
  const std::string name = TRY(read_attribute_name(call));
  if (call.wide(3) > XATTR_SIZE_MAX) return error(E2BIG);
  std::string value(call.wide(3), '\0');
  if (!value.empty()) TRY(call.read(call.wide(2), value.data(), value.size()));
  return serve(call, subject, {"setxattr", [&](int object) {
                                 return ::setxattr(path_of_fd(object).c_str(), name.c_str(), value.data(), value.size(),
                                                   call.arg(4));
                               }});
}

CallResult MetadataCalls::remove_xattr(TrappedCall& call, const Subject& subject) {
  const std::string name = TRY(read_attribute_name(call));
  return serve(call, subject,
               {"removexattr", [&](int object) { return ::removexattr(path_of_fd(object).c_str(), name.c_str()); }});
}

CallResult MetadataCalls::get_xattr(TrappedCall& call, const Subject& subject) {
  const std::string name = TRY(read_attribute_name(call));
  const Location location = TRY(find(call, "getxattr", subject));
  if (!gate_.may_read(location)) return error(ENODATA);
  return fill_buffer(call, 2, [&](char* into, std::size_t size) {
    return ::getxattr(path_of_fd(location.object.get()).c_str(), name.c_str(), into, size);
  });
}

CallResult MetadataCalls::list_xattrs(TrappedCall& call, const Subject& subject) {
  const Location location = TRY(find(call, "listxattr", subject));
  if (!gate_.may_read(location)) return Reply{};
  return fill_buffer(call, 1, [&](char* into, std::size_t size) {
    return ::listxattr(path_of_fd(location.object.get()).c_str(), into, size);
  });
}

CallResult MetadataCalls::set_flags(TrappedCall& call) {
  const auto request = static_cast<std::uint32_t>(call.arg(1));
  fsxattr value{};  // FS_IOC_SETFLAGS reads only its first int.
  TRY(call.read(call.wide(2), &value, request == sys::kSetFlags ? sizeof(int) : sizeof value));
  return serve(call, {call.arg(0)},
               {"chattr", [&](int object) {
                  const Fd file(::open(path_of_fd(object).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
                  return file ? ::ioctl(file.get(), request, &value) : -1;
                }});
}

}  // namespace beneath::broker
