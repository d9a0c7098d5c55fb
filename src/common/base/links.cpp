#include "common/base/links.hpp"

#include <linux/openat2.h>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/pending_path.hpp"

namespace beneath {
namespace {

// EINVAL, as from readlink, for what is no link.
Result<std::string_view> follow(PendingPath& pending, const std::string& place) {
  TRY(read_link(AT_FDCWD, place));
  const Fd link = TRY(open_at(AT_FDCWD, place, O_PATH | O_NOFOLLOW));
  return pending.follow(link.get());
}

Route trace_by_steps(std::string_view path) {
  Route route{"/"};
  for (PendingPath pending(path); !pending.empty();) {
    const PendingPath::Component part = pending.take();
    if (part.is_top()) route.end.assign(1, '/');
    if (part.is_top() || part.name.empty()) continue;
    std::string next = part.name == ".." ? std::string(parent_of(route.end)) : join_path(route.end, part.name);
    if (const auto target = follow(pending, next)) {
      route.links.push_back({std::move(next), std::string(*target)});
    } else {
      const int cause = target.error().error_number;
      route.exists = route.exists && cause == EINVAL;
      const bool known = cause == EINVAL || cause == ENOENT || cause == ENOTDIR || cause == ELOOP;
      if (!known && route.unreadable.empty()) route.unreadable = next;
      route.end = std::move(next);
    }
  }
  return route;
}

}  // namespace

Route trace_links(std::string_view absolute) {
  // Most paths have no links, which the kernel can say in one call.
  if (absolute.starts_with('/') && absolute.find("..") == std::string_view::npos) {
    std::string plain = normalize(absolute);
    const Fd place = open_resolved(AT_FDCWD, plain.c_str(), O_PATH, 0, RESOLVE_NO_SYMLINKS);
    if (place || errno == ENOENT) return {std::move(plain), {}, static_cast<bool>(place)};
  }
  return trace_by_steps(absolute);
}

}  // namespace beneath
