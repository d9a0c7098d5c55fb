#include "sandbox-helper/broker/private_copy.hpp"

#include <sys/ioctl.h>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/kernel/extended_attributes.hpp"
#include "sandbox-helper/journal/saving.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath::broker {
namespace {

Failure because(std::string reason, int error_number) {
  return Failure(Error{.message = std::move(reason), .error_number = error_number});
}

// The kernel gives a write lease only on a file that nobody else has open or mapped.
Result<> take_lease(int file) {
  if (::fcntl(file, F_SETLEASE, F_WRLCK) == 0) return {};
  if (errno == EAGAIN) return because("some process has it open", EBUSY);
  return because("it cannot be told whether some process has it open", EBUSY);
}

Result<> copy_flags(int from, int to) {
  constexpr int kChosen = FS_SYNC_FL | FS_IMMUTABLE_FL | FS_APPEND_FL | FS_NODUMP_FL | FS_NOATIME_FL | FS_NOCOW_FL;
  int wanted = 0;
  int present = 0;
  if (::ioctl(from, FS_IOC_GETFLAGS, &wanted) != 0 || ::ioctl(to, FS_IOC_GETFLAGS, &present) != 0) return {};
  const int merged = (present & ~kChosen) | (wanted & kChosen);
  return merged == present ? Result<>() : checked(::ioctl(to, FS_IOC_SETFLAGS, &merged), "its flags");
}

}  // namespace

Result<PrivateCopy> PrivateCopy::make(const TrappedCall& call, const Entry& original, bool keep_content) {
  if (!original.is(S_IFREG)) return because("it is not a regular file", EPERM);
  if (!original.parent) return because("its name cannot be reached", EPERM);
  if (original.file->stx_uid != ::geteuid()) return because("it is another user's", EPERM);
  PrivateCopy made;
  made.directory_ = TRY(open_at(original.parent.get(), ".", O_PATH));
  made.original_ = TRY(open_at(made.directory_.get(), original.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  const int from = made.original_.get();
  // The lease is not kept while we copy, since it would hold up whoever opens the file.
  TRY(take_lease(from));
  ::fcntl(from, F_SETLEASE, F_UNLCK);
  const Status& status = made.as_copied_ = status_of(from).value_or(Status{});

  auto copy = open_at(made.directory_.get(), ".", O_TMPFILE | O_RDWR, 0);
  if (!copy && copy.error().error_number == EOPNOTSUPP) {
    made.draft_ = ".beneath-" + random_name(8);
    copy = open_at(made.directory_.get(), made.draft_, O_RDWR | O_CREAT | O_EXCL, 0);
  }
  if (!copy) return fail_errno("no copy can be made beside it", copy.error().error_number);
  made.copy_ = std::move(*copy);
  const int to = made.fd();
  TRY(checked(::fchmod(to, S_IRUSR | S_IWUSR), "its mode"));
  TRY(copy_flags(from, to));
  if (keep_content) TRY(journal::copy_bytes(from, to, [&] { return call.is_waiting(); }));
  // Before the mode, from which a change of group takes the special bits.
  if (status_of(to).value_or(Status{}).stx_gid != status.stx_gid && ::fchown(to, -1, status.stx_gid) != 0) {
    return because("its group cannot be given to a copy", EPERM);
  }
  TRY(copy_extended_attributes(from, to));
  if (::fchmod(to, status.stx_mode) != 0 || status_of(to).value_or(Status{}).stx_mode != status.stx_mode) {
    return because("its mode cannot be given to a copy", EPERM);
  }
  const std::array<timespec, 2> times{
      {{status.stx_atime.tv_sec, status.stx_atime.tv_nsec}, {status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec}}};
  if (keep_content) TRY(checked(::futimens(to, times.data()), "its times"));
  // While we have it open for writing, nobody can run it.
  made.copy_ = TRY(open_at(AT_FDCWD, path_of_fd(to), O_PATH));
  return made;
}

PrivateCopy::~PrivateCopy() {
  if (directory_ && !draft_.empty()) ::unlinkat(directory_.get(), draft_.c_str(), 0);
}

bool PrivateCopy::is_of(const Status& file) const {
  const auto stamp = [](const Status& status) {
    return std::tuple(id_of(status), status.stx_size, status.stx_mode, status.stx_mtime.tv_sec,
                      status.stx_mtime.tv_nsec, status.stx_ctime.tv_sec, status.stx_ctime.tv_nsec);
  };
  return stamp(file) == stamp(as_copied_);
}

Result<> PrivateCopy::install(const Places& places, const std::vector<std::string>& paths) const {
  // It ends when we close the file.
  TRY(take_lease(original_.get()));
  if (!is_of(status_of(original_.get()).value_or(Status{}))) return because("it changed while it was copied", EBUSY);
  // All the new names are made before any old one is replaced, so that a failure splits nothing.
  const std::string draft = ".beneath-" + random_name(8);
  std::vector<Location> drafted;
  Result<> done;
  for (const std::string& path : paths) {
    Location name = locate_true_name(places, path);
    done = checked(::linkat(AT_FDCWD, path_of_fd(fd()).c_str(), name.parent.get(), cat(draft, drafted.size()).c_str(),
                            AT_SYMLINK_FOLLOW),
                   "no copy can be made beside " + path);
    if (!done) break;
    drafted.push_back(std::move(name));
  }
  for (std::size_t index = 0; index < drafted.size(); ++index) {
    const int parent = drafted[index].parent.get();
    const std::string name = cat(draft, index);
    if (done) done = checked(::renameat(parent, name.c_str(), parent, drafted[index].name.c_str()), paths[index]);
    if (!done) ::unlinkat(parent, name.c_str(), 0);
  }
  return done;
}

}  // namespace beneath::broker
