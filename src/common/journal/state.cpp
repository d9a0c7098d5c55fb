#include "common/journal/state.hpp"

#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath::journal {
namespace {

std::vector<Attribute> attributes_of(int file) {
  if (const ssize_t size = ::flistxattr(file, nullptr, 0); size == 0 || (size < 0 && errno == EOPNOTSUPP)) return {};
  const std::string path = path_of_fd(file);
  std::string names(XATTR_LIST_MAX, '\0');
  names.resize(std::max<ssize_t>(::listxattr(path.c_str(), names.data(), names.size()), 0));
  std::vector<Attribute> attributes;
  std::string value(XATTR_SIZE_MAX, '\0');
  for (const std::string_view name : split(names, '\0')) {
    // The rest are the system's own.
    if (!name.starts_with("user.") && !name.starts_with("system.")) continue;
    const ssize_t size = ::getxattr(path.c_str(), std::string(name).c_str(), value.data(), value.size());
    if (size >= 0) attributes.push_back({std::string(name), value.substr(0, size)});
  }
  std::ranges::sort(attributes);
  return attributes;
}

}  // namespace

std::int64_t nanoseconds_of(const statx_timestamp& time) {
  constexpr std::int64_t kFurthest = 9'000'000'000;
  return std::clamp<std::int64_t>(time.tv_sec, -kFurthest, kFurthest) * 1'000'000'000 + time.tv_nsec;
}

std::int64_t wall_time() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::uint64_t inode_of(const struct statx& status) {
  std::uint64_t hash = 0;
  for (const auto part : std::array<std::uint64_t, 4>{status.stx_ino, status.stx_dev_major, status.stx_dev_minor,
                                                      static_cast<std::uint64_t>(nanoseconds_of(status.stx_btime))}) {
    hash = (hash ^ part) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  }
  return hash;
}

Stamp stamp_of(const struct statx& status) {
  if (!S_ISREG(status.stx_mode) && !S_ISLNK(status.stx_mode)) return {status.stx_mode};
  return {status.stx_mode, status.stx_size, nanoseconds_of(status.stx_mtime)};
}

State describe(int file, const struct statx& status) {
  State state{stamp_of(status), inode_of(status), status.stx_nlink, status.stx_uid, status.stx_gid};
  if (S_ISLNK(status.stx_mode)) {
    state.target = read_link(file, "").value_or("");
    return state;
  }
  if (::ioctl(file, FS_IOC_GETFLAGS, &state.flags) == 0) state.flags &= kOwnersFlags;
  state.attributes = attributes_of(file);
  return state;
}

bool begins_with(int file, int start) {
  std::array<std::array<char, 32768>, 2> chunks;
  for (off_t at = 0;;) {
    const ssize_t count = ::pread(start, chunks[0].data(), chunks[0].size(), at);
    if (count <= 0) return count == 0;
    if (::pread(file, chunks[1].data(), count, at) != count) return false;
    if (std::memcmp(chunks[0].data(), chunks[1].data(), count) != 0) return false;
    at += count;
  }
}

bool have_same_bytes(int one, int other) {
  struct stat first{};
  struct stat second{};
  return ::fstat(one, &first) == 0 && ::fstat(other, &second) == 0 && first.st_size == second.st_size &&
         begins_with(one, other);
}

int Viewer::parent(std::string_view path) {
  std::string_view rest = parent_of(path);
  if (opened_ && rest == directory_) return opened_.get();
  directory_ = rest;
  for (int from = AT_FDCWD;; from = opened_.get()) {
    const std::size_t length = rest.size() < PATH_MAX ? rest.size() : rest.rfind('/', PATH_MAX - 1);
    opened_ =
        open_resolved(from, std::string(rest.substr(0, length)).c_str(), O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
    if (!opened_ || length >= rest.size()) return opened_.get();
    rest.remove_prefix(length + 1);
  }
}

std::optional<struct statx> Viewer::status(std::string_view path) {
  const int directory = parent(path);
  struct statx status{};
  const bool found = directory >= 0 && ::statx(directory, std::string(last_component(path)).c_str(),
                                               AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &status) == 0;
  return found ? std::optional(status) : std::nullopt;
}

Fd Viewer::open(std::string_view path, int flags) {
  const int directory = parent(path);
  if (directory < 0) return {};
  const auto attempt = [&, name = std::string(last_component(path))](int more) {
    return Fd(::openat(directory, name.c_str(), flags | more | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  };
  // A look must not show as a read. Only a file's owner may ask for that.
  Fd file = attempt(O_NOATIME);
  return file || errno != EPERM ? std::move(file) : attempt(0);
}

Fd Viewer::open_to_describe(std::string_view path, mode_t mode) {
  Fd file = S_ISREG(mode) || S_ISDIR(mode) ? open(path, O_RDONLY) : Fd();
  return file ? std::move(file) : open(path, O_PATH);
}

}  // namespace beneath::journal
