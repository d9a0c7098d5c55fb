#pragma once

#include <cstdint>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"
#include "common/kernel/landlock_abi.hpp"

namespace beneath::landlock {

constexpr int kOldestAbi = 2;
constexpr int kAbiWithTruncate = 3;
constexpr int kAbiWithDeviceIoctls = 5;
constexpr int kAbiWithUnixSockets = 9;

constexpr std::uint64_t kList = LANDLOCK_ACCESS_FS_READ_DIR;
constexpr std::uint64_t kRead = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | kList;
constexpr std::uint64_t kWriteFile = LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncate;
// Devices cannot be made anywhere.
constexpr std::uint64_t kWrite = kWriteFile | kRefer | LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
                                 LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |
                                 LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO |
                                 LANDLOCK_ACCESS_FS_MAKE_SYM;
constexpr std::uint64_t kDevice = LANDLOCK_ACCESS_FS_READ_FILE | kWriteFile | kIoctlDev;
constexpr std::uint64_t kEverything = ~std::uint64_t{0};

// 0 if the kernel has no Landlock.
int abi();
bool has_scopes();

// One layer of a domain. It refuses whichever of `handled` the running ABI knows, but for what allow() opens.
class Ruleset {
 public:
  static Result<Ruleset> make(std::uint64_t handled, std::uint64_t scopes);

  // Rights that the layer does not handle, or that only a directory can have, are left out.
  Result<> allow(int path, bool is_directory, std::uint64_t rights) const;
  // Binds the calling thread and what it starts. Sets no_new_privs. Allocates nothing on success.
  Result<> enforce() const;

 private:
  Ruleset(Fd fd, std::uint64_t handled) : fd_(std::move(fd)), handled_(handled) {}
  Fd fd_;
  std::uint64_t handled_;
};

// The domain of the file tools: the directory `root`, and nothing else.
Result<> confine_to_root(int root);

}  // namespace beneath::landlock
