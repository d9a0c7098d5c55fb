#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"

// Each wrapper adds O_CLOEXEC, and keeps the path for the message and errno in Error::error_number.
namespace beneath {

Result<Fd> open_at(int directory, const std::string& path, int flags, mode_t mode = 0);
// openat2, with EAGAIN retried. An empty Fd and errno on failure, for callers that need no message.
Fd open_resolved(int directory, const char* path, int flags, mode_t mode, std::uint64_t resolve);
// openat2 with RESOLVE_BENEATH, for a relative path with no links in it: a link that has appeared since is refused.
Result<Fd> open_beneath(int root, const std::string& relative, int flags, mode_t mode = 0);

// Reads to the end; `too_large` past `limit` bytes.
Result<std::string> read_all(int fd, std::size_t limit);
// The same for a path, which must be a regular file: a FIFO never blocks it.
Result<std::string> read_file(int directory, const std::string& path, std::size_t limit);
Result<> write_all(int fd, std::string_view bytes);
Result<> copy_content(int from, int to);

Result<std::string> read_link(int directory, const std::string& path);
Result<std::string> real_path(const std::string& path);
// "/proc/self/fd/N"
std::string path_of_fd(int fd);

struct DirEntry {
  std::string name;
  unsigned char type;  // DT_*, looked up where the filesystem gives none.
};
// Without "." and "..", in no order. `directory` is open for reading.
Result<std::vector<DirEntry>> list_directory(int directory);
Result<std::vector<DirEntry>> list_directory(int parent, const std::string& path);
Result<> make_directories(const std::string& path, mode_t mode);
// Follows no link, and gives itself permission where a directory lacks it. Removes all that it can, at any depth,
// and returns the first error.
Result<> remove_tree(int directory, const std::string& name);

// Has `make` create a draft under the name that it is given, and renames that to `name`, with renameat2's `flags`.
// No reader sees it half made, and no draft is left after a failure.
Result<> put_in_place(int directory, const std::string& name, const std::function<Result<>(const std::string&)>& make,
                      unsigned flags = 0);

// Hexadecimal, from the kernel's generator.
std::string random_name(std::size_t length);

}  // namespace beneath
