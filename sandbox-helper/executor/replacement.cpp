#include "sandbox-helper/executor/replacement.hpp"

#include <sys/file.h>

#include <chrono>
#include <climits>
#include <thread>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/protect/judge.hpp"
#include "sandbox-helper/executor/attributes.hpp"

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

constexpr std::chrono::seconds kLongestWait(60);
constexpr std::chrono::microseconds kPause(500);

Failure still_locked(const Place& place) {
  return fail(Code::busy, cat(place.path(), ": another writer has had this file locked for a minute"));
}

Failure unfit_for_a_copy(const Place& place) {
  return fail(Code::permission_denied,
              cat(place.path(),
                  ": it has other hard links that must not change, and a copy could not be given its owner, "
                  "group and permissions; copy it to another name and change that"));
}

// The broker answers EBUSY or EPERM if it cannot give a file with a hard link outside a copy of its own.
Failure cannot_open(const Place& place, const struct stat& status, int cause) {
  const bool linked = status.st_nlink > 1;
  if (cause == ETXTBSY || (linked && cause == EBUSY)) {
    return fail(Code::busy, cat(place.path(), linked ? ": it has other hard links" : ": it cannot be replaced",
                                ", and cannot be written while another program has it open"));
  }
  if (!linked || cause != EPERM) return fail_errno(place.path(), cause);
  return unfit_for_a_copy(place);
}

}  // namespace

bool is_unchanged(const struct stat& then, const std::optional<struct stat>& now) {
  return now && same_file(then, *now) && then.st_size == now->st_size && then.st_mtim.tv_sec == now->st_mtim.tv_sec &&
         then.st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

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
  Result<> turn = replacement.take_turn(before ? before->st_mode & 0777 : mode);
  // A file can be writable in a directory that is not.
  if (!turn && (!before || ::faccessat(place.directory(), ".", W_OK, 0) == 0)) return Failure(turn.error());
  replacement.old_ = TRY(place.status());
  if (!replacement.old_) {
    TRY(turn);
    return replacement;
  }
  TRY(require_regular(*replacement.old_, place.path()));
  if (turn && !(replacement.has_other_links() && call.request.brokered)) {
    replacement.old_file_ = place.open_regular().value_or(OpenFile());
    if (copy_attributes(replacement.old_file_.fd.get(), replacement.draft_.get())) return replacement;
  }
  TRY(replacement.open_in_place());
  return replacement;
}

Result<> Replacement::open_in_place() {
  TRY(call_.checkpoint());
  in_place_ = true;
  Fd& file = old_file_.fd;
  file.reset();
  for (const int access : {O_RDWR, O_WRONLY}) {
    file.reset(::openat(place_.directory(), place_.name(), access | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (file || errno != EACCES) break;
  }
  if (!file) return cannot_open(place_, *old_, errno);
  for (const auto deadline = std::chrono::steady_clock::now() + kLongestWait; !try_lock(file.get());) {
    if (std::chrono::steady_clock::now() > deadline) return still_locked(place_);
    TRY(call_.checkpoint());
    std::this_thread::sleep_for(kPause);
  }
  if (::fstat(file.get(), &old_file_.status) != 0) return fail_errno(place_.path());
  old_ = old_file_.status;
  TRY(require_regular(*old_, place_.path()));
  if (old_->st_nlink == 1 || call_.request.brokered) return {};
  return unfit_for_a_copy(place_);
}

bool Replacement::named_by_draft(int fd) const {
  struct stat held{};
  struct stat named{};
  return ::fstat(fd, &held) == 0 && ::fstatat(place_.directory(), name_.c_str(), &named, AT_SYMLINK_NOFOLLOW) == 0 &&
         same_file(held, named);
}

Result<> Replacement::take_turn(mode_t mode) {
  const int directory = place_.directory();
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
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
      std::this_thread::sleep_for(kPause);
    } else if (named_by_draft(other->get()) && ::unlinkat(directory, name_.c_str(), 0) != 0) {
      return fail_errno(name_);
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return still_locked(place_);
}

std::string_view Replacement::remark() const {
  return !in_place_ && has_other_links() ? "; its other hard links still have the old content" : "";
}

Result<> Replacement::check(Over over) const {
  if (over == Over::nothing && old_) return fail_errno(place_.path(), EEXIST);
  if (over != Over::old_content || (old_ && is_unchanged(*old_, TRY(place_.status())))) return {};
  return fail(Code::busy, cat(place_.path(), ": another program changed the file during the edit; try again"));
}

// A write clears them.
Result<> Replacement::keep_special_bits(int fd) const {
  const bool has_some = old_ && (old_->st_mode & (S_ISUID | S_ISGID)) != 0;
  if (has_some && ::fchmod(fd, old_->st_mode & 07777) != 0) return fail_errno(place_.path());
  return {};
}

Result<> Replacement::commit(const Fill& fill, Over over) {
  if (in_place_) {
    TRY(check(over));
    TRY(write_in_place(place_, old_file_, fill));
    // Only the owner can, and anyone else's write clears them unconfined too.
    (void)keep_special_bits(old_file_.fd.get());
    return {};
  }
  TRY(fill(draft_.get()));
  TRY(keep_special_bits(draft_.get()));
  TRY(flush(draft_.get(), place_.path()));
  if (!named_by_draft(draft_.get())) {
    draft_.reset();
    return fail(Code::busy, cat(place_.path(), ": another program removed its draft; try again"));
  }
  TRY(check(over));
  TRY(place_.rename_from(place_.directory(), name_.c_str(), over != Over::nothing));
  draft_.reset();
  // A large file's space is given back before the reply, since the next call may need it.
  if (old_file_.size() <= kMaxContentBytes) call_.replaced = std::move(old_file_.fd);
  return {};
}

}  // namespace beneath::executor
