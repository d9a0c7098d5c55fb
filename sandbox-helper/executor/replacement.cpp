#include "sandbox-helper/executor/replacement.hpp"

#include <sys/file.h>
#include <sys/xattr.h>

#include <chrono>
#include <climits>
#include <thread>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/protect/protected_names.hpp"

namespace beneath::executor {
namespace {

Result<std::optional<struct stat>> replaceable(const Place& place) {
  const auto status = TRY(place.status());
  if (!status) return status;
  TRY(require_regular(*status, place.path()));
  // A rename would succeed whatever the file's own mode.
  if ((status->st_mode & 0222) == 0) {
    return fail(Code::permission_denied, cat(place.path(), ": the file is read-only; chmod it first to change it"));
  }
  if (::faccessat(place.directory(), place.name(), W_OK, 0) != 0 && errno != ENOENT) return fail_errno(place.path());
  return status;
}

// A filesystem with no locks gives every writer its turn at once.
bool try_lock(int fd) { return ::flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

// `fetch` is a call that gives the size it needs when it is offered none.
std::string sized_fetch(auto fetch) {
  std::string bytes(std::max<ssize_t>(fetch(nullptr, 0), 0), '\0');
  if (!bytes.empty()) bytes.resize(std::max<ssize_t>(fetch(bytes.data(), bytes.size()), 0));
  return bytes;
}

// Access control lists and the user's own attributes. The others take privileges.
void copy_extended_attributes(int from, int to) {
  const std::string names = sized_fetch([&](char* into, std::size_t size) { return ::flistxattr(from, into, size); });
  for (const std::string_view listed : split(names, '\0')) {
    if (!listed.starts_with("user.") && !listed.starts_with("system.")) continue;
    const std::string name(listed);
    const std::string value =
        sized_fetch([&](char* into, std::size_t size) { return ::fgetxattr(from, name.c_str(), into, size); });
    ::fsetxattr(to, name.c_str(), value.data(), value.size(), 0);
  }
}

}  // namespace

Replacement::Replacement(FileCall& call, const Place& place)
    : call_(call), place_(place), name_(cat(clip(place.name(), NAME_MAX - kDraftSuffix.size()), kDraftSuffix)) {}

Replacement::~Replacement() {
  if (draft_) ::unlinkat(place_.directory(), name_.c_str(), 0);
}

Result<Replacement> Replacement::begin(FileCall& call, const Place& place, mode_t mode) {
  Replacement replacement(call, place);
  if (std::string_view(place.name()).ends_with(kDraftSuffix)) {
    return fail(Code::invalid_path, cat(place.path(), ": names that end so are kept for the tools' own drafts"));
  }
  const auto before = TRY(replaceable(place));
  TRY(replacement.take_turn(before ? before->st_mode & 0777 : mode));
  replacement.old_ = TRY(place.status());
  if (replacement.old_) TRY(require_regular(*replacement.old_, place.path()));
  return replacement;
}

bool Replacement::named_by_draft(int fd) const {
  struct stat held{};
  struct stat named{};
  return ::fstat(fd, &held) == 0 && ::fstatat(place_.directory(), name_.c_str(), &named, AT_SYMLINK_NOFOLLOW) == 0 &&
         same_file(held, named);
}

Result<> Replacement::take_turn(mode_t mode) {
  using namespace std::chrono_literals;
  const int directory = place_.directory();
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  do {
    auto draft = open_at(directory, name_, O_WRONLY | O_CREAT | O_EXCL, mode);
    // Until it is locked, another writer may take it for abandoned.
    if (draft && try_lock(draft->get()) && named_by_draft(draft->get())) {
      draft_ = std::move(*draft);
      return {};
    }
    if (!draft && draft.error().error_number != EEXIST) return fail_errno(place_.path(), draft.error().error_number);
    TRY(call_.checkpoint());
    // NFS locks only what is open for writing, which the draft of a read-only copy cannot be.
    auto other = open_at(directory, name_, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (!other) other = open_at(directory, name_, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (!other) {
      if (other.error().code == Code::not_found) continue;
      return fail(Code::busy, cat(place_.path(), ": remove ", name_, " beside it, which is in the way"));
    }
    if (!try_lock(other->get())) {
      std::this_thread::sleep_for(500us);
    } else if (named_by_draft(other->get()) && ::unlinkat(directory, name_.c_str(), 0) != 0) {
      return fail_errno(name_);
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return fail(Code::busy, cat(place_.path(), ": another call has been writing this file for a minute"));
}

Result<> Replacement::write(std::string_view bytes) const {
  const auto written = write_all(fd(), bytes);
  if (!written) return fail_errno(place_.path(), written.error().error_number);
  return {};
}

// Changes only what differs, since the broker has to carry out each change.
Result<> Replacement::keep_attributes(int old_file) const {
  struct stat status{};
  if (::fstat(fd(), &status) != 0) return fail_errno(place_.path());
  mode_t mode = old_->st_mode;
  if (status.st_gid != old_->st_gid && ::fchown(fd(), -1, old_->st_gid) != 0) mode &= ~S_ISGID;
  if (status.st_uid != old_->st_uid && ::fchown(fd(), old_->st_uid, -1) != 0) mode &= ~S_ISUID;
  if (old_file >= 0) copy_extended_attributes(old_file, fd());
  if (status.st_mode != mode && ::fchmod(fd(), mode & 07777) != 0) return fail_errno(place_.path());
  return {};
}

Result<> Replacement::commit(bool overwrite) {
  OpenFile old_file = old_ ? place_.open_regular().value_or(OpenFile()) : OpenFile();
  if (old_) TRY(keep_attributes(old_file.fd.get()));
  // A network filesystem reports a full disk only on close, and closing the draft itself would give up the lock.
  const int copy = ::fcntl(fd(), F_DUPFD_CLOEXEC, 0);
  if (copy < 0 || ::close(copy) != 0) return fail_errno(place_.path());
  if (!named_by_draft(fd())) {
    draft_.reset();
    return fail(Code::busy, cat(place_.path(), ": another program removed its draft; try again"));
  }
  TRY(place_.rename_from(place_.directory(), name_.c_str(), overwrite));
  draft_.reset();
  // A large file's space is given back before the reply, since the next call may need it.
  if (old_file.size() <= kMaxContentBytes) call_.replaced = std::move(old_file.fd);
  return {};
}

}  // namespace beneath::executor
