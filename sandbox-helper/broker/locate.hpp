#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>

#include "sandbox-helper/broker/trapped_call.hpp"
#include "sandbox-helper/setup/places.hpp"

namespace beneath::broker {

using Status = struct statx;
// Of `name` in a directory, without following it; or with no name, of the descriptor itself.
std::optional<Status> status_of(int fd, const char* name = "");

// The time of birth tells a file from an earlier one with the same inode number.
using FileId = std::tuple<std::uint32_t, std::uint32_t, std::uint64_t, std::int64_t, std::uint32_t>;
FileId id_of(const Status& status);

// Where a caller's path leads: a directory that we hold, one name in it, and the link-free path to judge it by.
struct Location {
  Fd parent;  // Empty for something that has no name, such as a pipe or a deleted file.
  std::string name;
  bool trailing_slash = false;
  std::string path;
  Fd object;                  // Set if it was reached through a descriptor.
  bool unsearchable = false;  // It has no `parent` only because a directory above it may not be searched.

  std::string spelled() const { return trailing_slash ? name + "/" : name; }
  // Sets `object`, if that is not set yet.
  Result<> hold();
  // Waits until any change of a name in `parent` that is under way has ended. Programs of the host take none of our
  // locks.
  void await_other_changes() const;
  std::optional<Status> status() const {
    return object ? status_of(object.get()) : status_of(parent.get(), name.c_str());
  }
};

enum class Last : std::uint8_t {
  entry,       // For calls that make or remove a name. Never followed; "." and ".." are errors.
  unfollowed,  // Followed only for a trailing slash.
  followed,
};

// Resolves as the kernel would for the caller, whose /proc/self is not ours. `resolve` holds openat2's flags.
Result<Location> locate(TrappedCall& call, const Places& places, int directory, const std::string& text, Last last,
                        std::uint64_t resolve = 0);
Result<Location> locate_object(const Places& places, Fd object);
// These succeed only if the path has no link in it, which proves that it is the true name. It may have any length.
Fd open_by_true_name(const Places& places, const std::string& directory);
Location locate_true_name(const Places& places, const std::string& path);

}  // namespace beneath::broker
