#include "common/base/file.hpp"

#include <dirent.h>
#include <linux/openat2.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath {

Result<Fd> open_at(int directory, const std::string& path, int flags, mode_t mode) {
  Fd fd(static_cast<int>(TEMP_FAILURE_RETRY(::openat(directory, path.c_str(), flags | O_CLOEXEC, mode))));
  if (!fd) return fail_errno(path);
  return fd;
}

Fd open_resolved(int directory, const char* path, int flags, mode_t mode, std::uint64_t resolve) {
  // Any rename on the machine can make the kernel give up on a "..".
  constexpr int kAttempts = 128;
  const open_how how{static_cast<unsigned>(flags | O_CLOEXEC), mode, resolve};
  for (int attempt = 1;; ++attempt) {
    Fd fd(static_cast<int>(TEMP_FAILURE_RETRY(::syscall(SYS_openat2, directory, path, &how, sizeof how))));
    if (fd || errno != EAGAIN || attempt == kAttempts) return fd;
  }
}

Result<Fd> open_beneath(int root, const std::string& relative, int flags, mode_t mode) {
  Fd fd = open_resolved(root, relative.c_str(), flags, mode, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
  if (fd) return fd;
  const int cause = errno;
  if (cause != EXDEV && cause != ELOOP) return fail_errno(relative, cause);
  const bool climbs = cause == EXDEV;
  return Failure(Error{climbs ? Code::outside_workspace : Code::symlink_escape,
                       cat(relative, ": the kernel refused ", climbs ? "a path that leaves the root" : "a link in it"),
                       {},
                       cause});
}

Result<std::string> read_all(int fd, std::size_t limit) {
  std::string bytes;
  std::array<char, 16384> chunk;
  for (;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(fd, chunk.data(), chunk.size()));
    if (count < 0) return fail_errno("read");
    if (count == 0) return bytes;
    bytes.append(chunk.data(), static_cast<std::size_t>(count));
    if (bytes.size() > limit) return fail(Code::too_large, cat("larger than the limit of ", limit, " bytes"));
  }
}

Result<std::string> read_file(int directory, const std::string& path, std::size_t limit) {
  const Fd fd = TRY(open_at(directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
  struct stat status{};
  if (::fstat(fd.get(), &status) != 0) return fail_errno(path);
  if (!S_ISREG(status.st_mode)) return fail(Code::not_a_regular_file, cat(path, ": not a regular file"));
  auto bytes = read_all(fd.get(), limit);
  if (!bytes) bytes.error().message = cat(path, ": ", bytes.error().message);
  return bytes;
}

Result<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (count < 0) return fail_errno("write");
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return {};
}

Result<> copy_content(int from, int to) {
  for (;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::sendfile(to, from, nullptr, 1 << 30));
    if (count < 0) return fail_errno("copy");
    if (count == 0) return {};
  }
}

Result<std::string> read_link(int directory, const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t length = ::readlinkat(directory, path.c_str(), target.data(), target.size());
  if (length < 0) return fail_errno(path);
  if (length == PATH_MAX) return fail_errno(path, ENAMETOOLONG);
  return std::string(target.data(), static_cast<std::size_t>(length));
}

Result<std::string> real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved;
  if (::realpath(path.c_str(), resolved.data()) == nullptr) return fail_errno(path);
  return std::string(resolved.data());
}

std::string path_of_fd(int fd) { return cat("/proc/self/fd/", fd); }

Result<std::vector<DirEntry>> list_directory(int directory) {
  std::vector<DirEntry> entries;
  alignas(dirent64) std::array<char, 16384> buffer;
  for (;;) {
    const ssize_t size = ::getdents64(directory, buffer.data(), buffer.size());
    if (size < 0) return fail_errno("list");
    if (size == 0) return entries;
    for (ssize_t offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + offset);
      offset += entry->d_reclen;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      unsigned char type = entry->d_type;
      struct stat status;
      if (type == DT_UNKNOWN && ::fstatat(directory, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        type = IFTODT(status.st_mode);
      }
      entries.push_back({std::string(name), type});
    }
  }
}

Result<std::vector<DirEntry>> list_directory(int parent, const std::string& path) {
  return list_directory(TRY(open_at(parent, path, O_RDONLY | O_DIRECTORY)).get());
}

Result<> put_in_place(int directory, const std::string& name, const std::function<Result<>(const std::string&)>& make,
                      unsigned flags) {
  const std::string draft = ".beneath-" + random_name(8);
  Result<> done = make(draft);
  if (done && ::renameat2(directory, draft.c_str(), directory, name.c_str(), flags) != 0) done = fail_errno(name);
  if (!done) ::unlinkat(directory, draft.c_str(), 0);
  return done;
}

Result<> make_directories(const std::string& path, mode_t mode) {
  if (::mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return {};
  if (errno != ENOENT || parent_of(path) == path) return fail_errno(path);
  TRY(make_directories(std::string(parent_of(path)), mode));
  if (::mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return {};
  return fail_errno(path);
}

std::string random_name(std::size_t length) {
  std::string name(length, '\0');
  if (TEMP_FAILURE_RETRY(::getrandom(name.data(), length, 0)) != static_cast<ssize_t>(length)) std::abort();
  for (char& c : name) c = "0123456789abcdef"[c & 15];
  return name;
}

}  // namespace beneath
