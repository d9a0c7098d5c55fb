#include "sandbox-helper/broker/vetting.hpp"

#include <sys/mman.h>

#include <cstdio>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/git/config.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath::broker {
namespace {

constexpr std::size_t kMaxPending = 128;

// The kernel gives no read lease on a file that anyone has open or mapped for writing.
bool is_closed(int file) { return ::fcntl(file, F_SETLEASE, F_RDLCK) == 0 && ::fcntl(file, F_SETLEASE, F_UNLCK) == 0; }

Result<> put_content(int parent, const std::string& name, std::string_view content, mode_t mode, unsigned flags = 0) {
  const auto make = [&](const std::string& draft) -> Result<> {
    const Fd copy = TRY(open_at(parent, draft, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR));
    TRY(write_all(copy.get(), content));
    return checked(::fchmod(copy.get(), mode & 0777), draft);
  };
  return put_in_place(parent, name, make, flags);
}

// A lock far past the end marks a file as not yet judged, where every broker of the workspace can see it.
struct flock unjudged_mark(short type) { return {.l_type = type, .l_start = off_t{1} << 62, .l_len = 1}; }

bool is_unjudged(int file) {
  struct flock mark = unjudged_mark(F_WRLCK);
  return ::fcntl(file, F_OFD_GETLK, &mark) != 0 || mark.l_type != F_UNLCK;
}

Result<Fd> open_regular(const Location& location) {
  Fd file = TRY(open_at(location.parent.get(), location.spelled(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  if (!S_ISREG(status_of(file.get()).value_or(Status{}).stx_mode)) return error(EISDIR);
  return file;
}

// What stands there with the user's or our own approval.
Result<std::string> approved_content(const Location& location) {
  const auto file = open_regular(location);
  if (!file && file.error().error_number != ENOENT) return Failure(file.error());
  if (!file || is_unjudged(file->get())) return "";
  return read_all(file->get(), git::kMaxConfigBytes);
}

}  // namespace

Result<> Vetting::replace_with(Vetted kind, const Location& location, std::string_view content, mode_t mode,
                               bool replace) {
  const std::string before = TRY(approved_content(location));
  if (auto why = guard_.names()->vet(kind, location.path, before, content)) {
    return guard_.refuse("write", location.path, std::move(*why));
  }
  return put_content(location.parent.get(), location.spelled(), content, mode, replace ? 0 : RENAME_NOREPLACE);
}

Result<> Vetting::install(Vetted kind, const Location& from, const Location& to, bool replace) {
  if (!replace && to.status()) return error(EEXIST);
  const Fd source = TRY(open_regular(from));
  const auto content = read_all(source.get(), git::kMaxConfigBytes);
  if (!content) return guard_.refuse("write", to.path, content.error().message);
  // The old file's readers are kept: a config must not be hidden from git, or opened to other users.
  const auto model = to.status() ? to.status() : from.status();
  return replace_with(kind, to, *content, model.value_or(Status{}).stx_mode, replace);
}

Result<> Vetting::seal_config_beside(const char* operation, const Location& location) {
  const int parent = location.parent.get();
  const auto status = status_of(parent, "config");
  if (!status || !S_ISREG(status->stx_mode)) return {};
  const auto refuse = [&](std::string rule) { return guard_.refuse(operation, location.path, std::move(rule)); };
  const Fd config = open_at(parent, "config", O_RDONLY | O_NOFOLLOW | O_NONBLOCK).value_or(Fd());
  if (!is_closed(config.get()) && errno == EAGAIN) return refuse("the config beside it is still open for writing");
  // Another name could change the file that has been judged, but not our own copy of the very bytes that we judge.
  const auto content = read_all(config.get(), git::kMaxConfigBytes);
  if (!content) return refuse(content.error().message);
  const auto rule = guard_.names()->vet(Vetted::config, join_path(parent_of(location.path), "config"), "", *content);
  if (rule) return refuse(*rule);
  const Result<> copied = put_content(parent, "config", *content, status->stx_mode);
  return copied ? copied : refuse(copied.error().message);
}

CallResult Vetting::open(Vetted kind, const Location& location, bool exists, int flags, mode_t mode) {
  if (exists && kind == Vetted::config) return guard_.refuse("open", location.path, std::string(kConfigRule));
  const std::lock_guard lock(mutex_);
  if (pending_.size() >= kMaxPending) return error(EMFILE);
  Fd parent = TRY(open_at(location.parent.get(), ".", O_PATH));
  Pending pending{std::move(parent), location.name, Fd(), exists};
  Fd writer;
  if (exists) {
    const std::string before = TRY(approved_content(location));
    const Fd stand_in = TRY(checked_fd(::memfd_create("pointer", MFD_CLOEXEC), "memfd_create"));
    TRY(write_all(stand_in.get(), before));
    writer = TRY(open_at(AT_FDCWD, path_of_fd(stand_in.get()), flags & ~O_NOFOLLOW, mode));
  } else {
    writer = TRY(open_at(location.parent.get(), location.spelled(), flags | O_EXCL | O_NOFOLLOW, mode));
  }
  pending.content = open_at(AT_FDCWD, path_of_fd(writer.get()), O_RDONLY).value_or(Fd());
  struct flock mark = unjudged_mark(F_RDLCK);
  if (::fcntl(pending.content.get(), F_OFD_SETLK, &mark) != 0) {
    if (!exists) ::unlinkat(location.parent.get(), location.name.c_str(), 0);
    return error(EACCES);
  }
  pending_.push_back(std::move(pending));
  idle_ = false;
  alarm_.ring();
  return hand_over(std::move(writer), (flags & O_CLOEXEC) != 0);
}

void Vetting::judge(Pending& pending) {
  // Its directory may have been moved, or closed to us, since.
  const std::string directory = path_of_fd(pending.parent.get());
  const auto directory_name = read_link(AT_FDCWD, directory);
  const mode_t directory_mode = status_of(pending.parent.get()).value_or(Status{}).stx_mode;
  const bool closed = (directory_mode & S_IRWXU) != S_IRWXU;
  if (closed) ::chmod(directory.c_str(), directory_mode | S_IRWXU);
  const Location location{std::move(pending.parent), pending.name, false,
                          join_path(directory_name.value_or("?"), pending.name)};
  const auto kind = guard_.names()->vetted_as(location.path);
  const auto content = read_all(pending.content.get(), git::kMaxConfigBytes);
  const auto there = location.status();
  const auto held = status_of(pending.content.get());

  if (pending.stand_in) {
    if (kind && content && there) (void)replace_with(*kind, location, *content, there->stx_mode, true);
  } else if (there && held && id_of(*there) == id_of(*held)) {
    std::optional<std::string> why = "it could not be judged";
    if (kind && content) why = guard_.names()->vet(*kind, location.path, "", *content);
    if (!kind && directory_name) why = guard_.names()->forbids(location.path, Change::write);
    if (why) {
      const int parent = location.parent.get();
      const std::string aside = cat(location.name, ".refused-", random_name(6));
      // Removing needs no space on the disk.
      const bool kept = ::renameat(parent, location.name.c_str(), parent, aside.c_str()) == 0;
      if (!kept) ::unlinkat(parent, location.name.c_str(), 0);
      guard_.log().note(Denial::Kind::set_aside, "write", location.path, kept ? cat(*why, "; now ", aside) : *why);
    }
  }
  if (closed) ::chmod(directory.c_str(), directory_mode);
}

void Vetting::settle(bool all) {
  if (idle()) return;
  Locks::Held held(locks_);
  if (!held.take_paths(false) && !all) return;
  const std::lock_guard lock(mutex_);
  std::erase_if(pending_, [&](Pending& pending) {
    if (!all && !is_closed(pending.content.get())) return false;
    judge(pending);
    return true;
  });
  idle_ = pending_.empty();
}

}  // namespace beneath::broker
