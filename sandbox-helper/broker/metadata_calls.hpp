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

  Answer chmod(Call& call, const Subject& subject, mode_t mode);
  Answer chown(Call& call, const Subject& subject, uid_t owner, gid_t group);
  Answer set_times(Call& call, const Subject& subject, std::uint64_t address, Times unit);
  Answer truncate(Call& call);
  Answer set_xattr(Call& call, const Subject& subject);
  Answer remove_xattr(Call& call, const Subject& subject);
  Answer set_flags(Call& call);
  // Where no mount view hides the host. What may not be read has no attributes, as an error would upset `ls -l`.
  Answer get_xattr(Call& call, const Subject& subject);
  Answer list_xattrs(Call& call, const Subject& subject);

 private:
  struct Edit {
    const char* operation;
    std::function<long(int object)> apply;  // On a descriptor that may be O_PATH.
    // Whether it leaves even a protected file as good as it was.
    std::function<bool(const Location&, const Status&)> is_harmless;
    Change change = Change::metadata;
  };
  Result<Fd> open_file(Call& call, int fd) const;
  Result<Location> find(Call& call, const char* operation, const Subject& subject);
  Answer serve(Call& call, const Subject& subject, const Edit& edit);

  Gate& gate_;
};

}  // namespace beneath::broker
