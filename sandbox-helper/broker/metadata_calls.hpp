#pragma once

#include <functional>

#include "sandbox-helper/broker/gate.hpp"

namespace beneath::broker {

// What a metadata call acts on: a descriptor, or a path from one.
struct Subject {
  int fd;
  std::optional<std::uint64_t> path;
  int flags = 0;  // AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH
};

// Modes, owners, times, attributes, flags and lengths. Landlock sees none of these, so none is ever left to the kernel.
class MetadataCalls {
 public:
  enum class Times { seconds, microseconds, nanoseconds };

  explicit MetadataCalls(Gate& gate) : gate_(gate) {}

  CallResult chmod(TrappedCall& call, const Subject& subject, mode_t mode);
  CallResult chown(TrappedCall& call, const Subject& subject, uid_t owner, gid_t group);
  CallResult set_times(TrappedCall& call, const Subject& subject, std::uint64_t address, Times unit);
  CallResult truncate(TrappedCall& call);
  CallResult set_xattr(TrappedCall& call, const Subject& subject);
  CallResult remove_xattr(TrappedCall& call, const Subject& subject);
  CallResult set_flags(TrappedCall& call);
  // Where no mount view hides the host. What may not be read has no attributes, as an error would upset `ls -l`.
  CallResult get_xattr(TrappedCall& call, const Subject& subject);
  CallResult list_xattrs(TrappedCall& call, const Subject& subject);

 private:
  struct Edit {
    const char* operation;
    std::function<long(int object)> apply;  // On a descriptor that may be O_PATH.
    // Whether it leaves even a protected file as good as it was.
    std::function<bool(const Location&, const Status&)> is_harmless;
    Change change = Change::metadata;
  };
  Result<Fd> open_file(TrappedCall& call, int fd) const;
  Result<Location> find(TrappedCall& call, const char* operation, const Subject& subject);
  CallResult serve(TrappedCall& call, const Subject& subject, const Edit& edit);

  Gate& gate_;
};

}  // namespace beneath::broker
