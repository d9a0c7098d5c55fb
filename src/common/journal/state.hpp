#pragma once

#include <linux/fs.h>
#include <sys/stat.h>

#include "common/base/fd.hpp"
#include "common/journal/format.hpp"

// Looking at a file as the journal describes it.
namespace beneath::journal {

// The flags of chattr that a file's owner chooses.
constexpr std::uint32_t kOwnersFlags = FS_SYNC_FL | FS_NODUMP_FL | FS_NOATIME_FL | FS_DIRSYNC_FL;

std::int64_t nanoseconds_of(const statx_timestamp& time);
std::int64_t wall_time();
std::uint64_t inode_of(const struct statx& status);
Stamp stamp_of(const struct statx& status);
// `file` may be O_PATH, and then flags are not seen.
State describe(int file, const struct statx& status);
bool have_same_bytes(int one, int other);
// Whether `file` begins with all that `start` holds.
bool begins_with(int file, int start);

// Looks at paths of any length, through no link. It keeps the last directory open, so a move outdates it.
class Viewer {
 public:
  // Each leaves the cause of a failure in errno.
  std::optional<struct statx> status(std::string_view path);
  Fd open(std::string_view path, int flags);
  // For reading where that is possible and harmless, and else with O_PATH.
  Fd open_to_describe(std::string_view path, mode_t mode);

 private:
  int parent(std::string_view path);

  std::string directory_;
  Fd opened_;
};

}  // namespace beneath::journal
