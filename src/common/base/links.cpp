#include "common/base/links.hpp"

#include <linux/openat2.h>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/kernel/limits.hpp"

namespace beneath {
namespace {

void follow(std::string_view path, Route& route) {
  if (path.starts_with('/')) route.end.assign(1, '/');
  for (const std::string_view part : split(path, '/')) {
    std::string next = part == ".." ? std::string(parent_of(route.end)) : join_path(route.end, part);
    const auto target = read_link(AT_FDCWD, next);
    if (target && route.links.size() < kMaxLinks) {
      route.links.push_back({std::move(next), *target});
      follow(*target, route);
    } else {
      const int cause = target ? ELOOP : target.error().error_number;
      route.exists = route.exists && cause == EINVAL;
      const bool known = cause == EINVAL || cause == ENOENT || cause == ENOTDIR || cause == ELOOP;
      if (!known && route.unreadable.empty()) route.unreadable = next;
      route.end = std::move(next);
    }
  }
}

}  // namespace

Route trace_links(std::string_view absolute) {
  // Most paths have no links, which the kernel can say in one call.
  if (absolute.starts_with('/') && absolute.find("..") == std::string_view::npos) {
    std::string plain = normalize(absolute);
    const Fd place = open_resolved(AT_FDCWD, plain.c_str(), O_PATH, 0, RESOLVE_NO_SYMLINKS);
    if (place || errno == ENOENT) return {std::move(plain), {}, static_cast<bool>(place)};
  }
  Route route{"/"};
  follow(absolute, route);
  return route;
}

}  // namespace beneath
