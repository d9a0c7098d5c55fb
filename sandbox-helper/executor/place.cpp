#include "sandbox-helper/executor/place.hpp"

#include <cstdio>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath::executor {
namespace {

constexpr int kReadFlags = O_RDONLY | O_NONBLOCK | O_NOCTTY;

Result<OpenFile> as_regular(Fd fd, const std::string& path) {
  OpenFile file{std::move(fd)};
  if (::fstat(file.fd.get(), &file.status) != 0) return fail_errno(path);
  TRY(require_regular(file.status, path));
  return file;
}

Result<Fd> open_directory(int root, const std::string& path, Parents parents) {
  auto directory = open_beneath(root, path, O_PATH | O_DIRECTORY);
  if (directory || directory.error().code != Code::not_found || parents == Parents::must_exist) return directory;
  const Place place = TRY(Place::find(root, path, parents));
  TRY(place.make_directory());
  return open_directory(root, path, Parents::must_exist);
}

}  // namespace

Result<OpenFile> open_regular(int root, const std::string& path) {
  auto fd = open_beneath(root, path, kReadFlags);
  if (!fd && fd.error().error_number == ENXIO) return fail(Code::not_a_regular_file, cat(path, ": not a regular file"));
  return as_regular(TRY(fd), path);
}

Result<> require_regular(const struct stat& status, const std::string& path) {
  if (S_ISREG(status.st_mode)) return {};
  if (S_ISDIR(status.st_mode)) return fail(Code::is_a_directory, cat(path, ": is a directory"));
  if (S_ISLNK(status.st_mode)) return fail(Code::symlink_escape, cat(path, ": is a link that was not checked"));
  return fail(Code::not_a_regular_file, cat(path, ": not a regular file, but a FIFO, socket or device"));
}

bool same_file(const struct stat& one, const struct stat& other) {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

Result<Place> Place::find(int root, const std::string& path, Parents parents) {
  const std::string_view name = last_component(path);
  if (name.empty() || name == "." || name == "..") {
    TRY(open_beneath(root, path, O_PATH));
    return fail(Code::invalid_path, cat(path, path == "." ? ": is the workspace root" : ": does not end in a name"));
  }
  if (name.size() == path.size()) return Place(root, Fd(), path);
  return Place(root, TRY(open_directory(root, std::string(parent_of(path)), parents)), path);
}

Result<std::optional<struct stat>> Place::status() const {
  struct stat status{};
  if (::fstatat(directory(), name(), &status, AT_SYMLINK_NOFOLLOW) == 0) return status;
  if (errno == ENOENT) return std::nullopt;
  return fail_errno(path_);
}

Result<OpenFile> Place::open_regular() const {
  Fd fd(::openat(directory(), name(), kReadFlags | O_NOFOLLOW | O_CLOEXEC));
  if (fd) return as_regular(std::move(fd), path_);
  const int cause = errno;
  if (const auto found = TRY(status())) TRY(require_regular(*found, path_));
  return fail_errno(path_, cause);
}

Result<bool> Place::make_directory() const {
  if (::mkdirat(directory(), name(), 0777) == 0) return true;
  const int cause = errno;
  const auto found = TRY(status());
  if (found && S_ISDIR(found->st_mode)) return false;
  return fail_errno(path_, cause);
}

Result<> Place::rename_from(int from_directory, const char* from_name, bool overwrite) const {
  if (!overwrite) {
    if (::renameat2(from_directory, from_name, directory(), name(), RENAME_NOREPLACE) == 0) return {};
    // NFS, among others, lacks the flag.
    if (errno != EINVAL) return fail_errno(path_);
    if (TRY(status())) return fail_errno(path_, EEXIST);
  }
  if (::renameat(from_directory, from_name, directory(), name()) != 0) return fail_errno(path_);
  return {};
}

}  // namespace beneath::executor
