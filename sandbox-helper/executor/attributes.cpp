#include "sandbox-helper/executor/attributes.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/kernel/extended_attributes.hpp"

// Only what differs is changed, since the broker has to carry out each change.
namespace beneath::executor {
namespace {

// What a user namespace shows for every id that it does not map, so two of these need not be the same.
constexpr uid_t kUnmappedId = 65534;

bool look(int file, struct statx& status) { return ::statx(file, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status) == 0; }

}  // namespace

bool copy_attributes(int from, int to) {
  struct statx wanted{};
  struct statx now{};
  if (!look(from, wanted) || !look(to, now) || wanted.stx_attributes != now.stx_attributes) return false;
  if (wanted.stx_uid == kUnmappedId || wanted.stx_gid == kUnmappedId) return false;
  const bool same_owner = now.stx_uid == wanted.stx_uid && now.stx_gid == wanted.stx_gid;
  if (!same_owner && ::fchown(to, wanted.stx_uid, wanted.stx_gid) != 0) return false;
  const auto changed = copy_extended_attributes(from, to);
  if (!changed) return false;
  if (!*changed && now.stx_mode == wanted.stx_mode) return true;
  // The kernel may drop the set-group-ID bit without a word.
  return ::fchmod(to, wanted.stx_mode & 07777) == 0 && look(to, now) && now.stx_mode == wanted.stx_mode;
}

}  // namespace beneath::executor
