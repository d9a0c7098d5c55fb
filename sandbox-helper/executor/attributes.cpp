#include "sandbox-helper/executor/attributes.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <optional>

#include "common/base/text.hpp"

// Only what differs is changed, since the broker has to carry out each change.
namespace beneath::executor {
namespace {

// What a user namespace shows for every id that it does not map, so two of these need not be the same.
constexpr uid_t kUnmappedId = 65534;

using ExtendedAttributes = std::map<std::string, std::string>;

// `fetch` is a call that gives the size it needs when it is offered none.
std::optional<std::string> sized_fetch(auto fetch) {
  ssize_t size = fetch(nullptr, 0);
  std::string bytes(std::max<ssize_t>(size, 0), '\0');
  if (size > 0) size = fetch(bytes.data(), bytes.size());
  if (size < 0) return std::nullopt;
  bytes.resize(size);
  return bytes;
}

std::optional<ExtendedAttributes> extended_attributes_of(int file) {
  ExtendedAttributes all;
  const auto names = sized_fetch([&](char* into, std::size_t size) { return ::flistxattr(file, into, size); });
  if (!names) return errno == ENOTSUP ? std::optional(all) : std::nullopt;
  for (const std::string_view listed : split(*names, '\0')) {
    const std::string name(listed);
    auto value = sized_fetch([&](char* into, std::size_t size) { return ::fgetxattr(file, name.c_str(), into, size); });
    if (!value) return std::nullopt;
    all[name] = std::move(*value);
  }
  return all;
}

// Returns how many it changed. A new file may have some already, such as the default ACL of its directory.
std::optional<int> copy_extended_attributes(int from, int to) {
  const auto wanted = extended_attributes_of(from);
  const auto present = extended_attributes_of(to);
  if (!wanted || !present) return std::nullopt;
  int changed = 0;
  for (const auto& [name, value] : *present) {
    if (wanted->contains(name)) continue;
    if (::fremovexattr(to, name.c_str()) != 0) return std::nullopt;
    ++changed;
  }
  for (const auto& [name, value] : *wanted) {
    if (present->contains(name) && present->at(name) == value) continue;
    if (::fsetxattr(to, name.c_str(), value.data(), value.size(), 0) != 0) return std::nullopt;
    ++changed;
  }
  return changed;
}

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
  if (*changed == 0 && now.stx_mode == wanted.stx_mode) return true;
  // The kernel may drop the set-group-ID bit without a word.
  return ::fchmod(to, wanted.stx_mode & 07777) == 0 && look(to, now) && now.stx_mode == wanted.stx_mode;
}

}  // namespace beneath::executor
