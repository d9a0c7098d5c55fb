#include "sandbox-helper/broker/apply.hpp"

#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#include <condition_variable>
#include <cstdio>
#include <mutex>

#include "common/base/file.hpp"

namespace beneath::broker {
namespace {

struct SharedUmask {
  std::mutex mutex;
  std::condition_variable unused;
  std::optional<mode_t> mask;
  int loans = 0;
};

SharedUmask& shared_umask() {
  static SharedUmask shared;
  return shared;
}

int set_mode(int file, mode_t mode) {
  // The quick way fails for an O_PATH descriptor.
  if (const int result = ::fchmod(file, mode); result == 0 || errno != EBADF) return result;
  // Older kernels would change a link's own mode this way.
  if (!S_ISLNK(status_of(file).value_or(Status{}).stx_mode)) return ::chmod(path_of_fd(file).c_str(), mode);
  errno = EOPNOTSUPP;
  return -1;
}

int set_inode_flags(int file, SetInodeFlags change) {
  const Fd opened(::open(path_of_fd(file).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return opened ? ::ioctl(opened.get(), change.request, &change.value) : -1;
}

int make_link(const Entry& from, const Entry& to) {
  const std::string name = to.spelled();
  if (from.parent) return ::linkat(from.parent.get(), from.name.c_str(), to.parent.get(), name.c_str(), 0);
  return ::linkat(AT_FDCWD, path_of_fd(from.object.get()).c_str(), to.parent.get(), name.c_str(), AT_SYMLINK_FOLLOW);
}

int rename_entry(const Entry& from, const Entry& to, unsigned flags) {
  const auto attempt = [&](unsigned with) {
    return ::renameat2(from.parent.get(), from.spelled().c_str(), to.parent.get(), to.spelled().c_str(), with);
  };
  if (flags != 0 || to.file) return attempt(flags);
  // What has turned up since we looked has not been judged. Some filesystems lack the flag.
  const int result = attempt(RENAME_NOREPLACE);
  return result != 0 && errno == EINVAL ? attempt(0) : result;
}

Result<> install(const Install& change, const Entry& entry) {
  const int parent = entry.parent.get();
  return put_in_place(parent, entry.name, [&](const std::string& draft) -> Result<> {
    const std::string unnamed = path_of_fd(change.file);
    if (change.file >= 0 && ::linkat(AT_FDCWD, unnamed.c_str(), parent, draft.c_str(), AT_SYMLINK_FOLLOW) == 0)
      return {};
    const Fd copy = TRY(open_at(parent, draft, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR));
    TRY(write_all(copy.get(), change.content));
    return ::fchmod(copy.get(), change.mode & 0777) == 0 ? Result<>() : fail_errno(entry.path);
  });
}

CallResult open_file(Open open, const Entry& entry) {
  if (!entry.parent && open.has(Open::kTmpfile)) {
    return hand_over(Fd(::openat(entry.object.get(), ".", open.flags | O_CLOEXEC, open.mode)), open.has(O_CLOEXEC));
  }
  if (!entry.parent || (entry.object && !open.has(O_DIRECTORY))) return reopen(entry.object.get(), open.flags);
  // What has turned up since we looked has not been judged.
  if (!entry.file && open.has(O_CREAT)) open.flags |= O_EXCL;
  return hand_over(open_entry(entry, open.flags, open.mode), open.has(O_CLOEXEC));
}

}  // namespace

UmaskLoan::UmaskLoan(mode_t mask) {
  SharedUmask& shared = shared_umask();
  std::unique_lock lock(shared.mutex);
  shared.unused.wait(lock, [&] { return shared.loans == 0 || shared.mask == mask; });
  if (std::exchange(shared.mask, mask) != mask) ::umask(mask);
  ++shared.loans;
}

UmaskLoan::~UmaskLoan() {
  SharedUmask& shared = shared_umask();
  const std::lock_guard lock(shared.mutex);
  if (--shared.loans == 0) shared.unused.notify_all();
}

Fd open_entry(const Location& location, int flags, mode_t mode) {
  // open ignores other flags, and openat2 refuses them.
  constexpr int kKnownFlags = O_ACCMODE | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC |
                              O_ASYNC | O_DIRECT | O_NOFOLLOW | O_NOATIME | O_CLOEXEC | O_PATH | O_TMPFILE;
  const mode_t used = (flags & (O_CREAT | Open::kTmpfile)) != 0 ? mode & 07777 : 0;
  const int no_terminal = (flags & O_PATH) != 0 ? 0 : O_NOCTTY;  // openat2 refuses the two together.
  return open_resolved(location.parent.get(), location.spelled().c_str(), (flags & kKnownFlags) | no_terminal, used,
                       RESOLVE_NO_SYMLINKS);
}

CallResult reopen(int file, int flags) {
  Fd opened(::open(path_of_fd(file).c_str(), (flags & ~(O_NOFOLLOW | O_CREAT)) | O_CLOEXEC | O_NOCTTY));
  return hand_over(std::move(opened), (flags & O_CLOEXEC) != 0);
}

CallResult apply_to_file(const Mutation& mutation, int file) {
  if (const auto* change = mutation.as<SetTimes>())
    return relay(::utimensat(file, "", change->times.data(), AT_EMPTY_PATH));
  if (const auto* change = mutation.as<SetMode>()) return relay(set_mode(file, change->mode));
  if (const auto* change = mutation.as<SetOwner>()) {
    return relay(::fchownat(file, "", change->owner, change->group, AT_EMPTY_PATH));
  }
  if (const auto* change = mutation.as<SetInodeFlags>()) return relay(set_inode_flags(file, *change));
  if (const auto* open = mutation.as<Open>()) return reopen(file, open->flags);
  const std::string path = path_of_fd(file);
  if (const auto* change = mutation.as<Truncate>()) return relay(::truncate(path.c_str(), change->length));
  if (const auto* change = mutation.as<SetAttribute>()) {
    return relay(
        ::setxattr(path.c_str(), change->name.c_str(), change->value.data(), change->value.size(), change->flags));
  }
  return relay(::removexattr(path.c_str(), std::get<RemoveAttribute>(mutation.action).name.c_str()));
}

CallResult apply(const Mutation& mutation, const Site& site, bool truncate_later) {
  const Entry& entry = site.at;
  if (const auto* open = mutation.as<Open>()) {
    return open_file({truncate_later ? open->flags & ~O_TRUNC : open->flags, open->mode}, entry);
  }
  if (!mutation.is_on_names()) return apply_to_file(mutation, entry.object.get());
  const int parent = entry.parent.get();
  const std::string name = entry.spelled();
  if (const auto* made = mutation.as<MakeDirectory>()) return relay(::mkdirat(parent, entry.name.c_str(), made->mode));
  if (const auto* made = mutation.as<MakeNode>())
    return relay(::mknodat(parent, name.c_str(), made->mode, made->device));
  if (const auto* made = mutation.as<MakeSymlink>())
    return relay(::symlinkat(made->target.c_str(), parent, name.c_str()));
  if (const auto* made = mutation.as<MakeByHand>()) return relay(made->make(entry));
  if (const auto* change = mutation.as<Install>()) return install(*change, entry).map([] { return Reply{}; });
  if (const auto* remove = mutation.as<Remove>()) return relay(::unlinkat(parent, name.c_str(), remove->flags));
  if (const auto* rename = mutation.as<Rename>()) return relay(rename_entry(site.from, entry, rename->flags));
  return relay(make_link(site.from, entry));
}

}  // namespace beneath::broker
