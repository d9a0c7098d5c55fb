#include "common/base/pending_path.hpp"

#include <sys/vfs.h>

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace beneath {
namespace {

constexpr long kNoSymfollow = 0x2000;  // ST_NOSYMFOLLOW, which older C libraries do not name.

Failure loop(std::string why) { return Failure(Error{Code::symlink_loop, std::move(why), {}, ELOOP}); }

}  // namespace

void PendingPath::splice(std::string_view text) {
  const auto names = split(text, '/');
  if (text.ends_with('/') && !names.empty()) components_.push_back({"", links_});
  for (std::size_t i = names.size(); i-- > 0;) components_.push_back({names[i], links_});
  if (text.starts_with('/')) components_.push_back({"/", links_});
}

PendingPath::Component PendingPath::take() {
  const Component next = components_.back();
  components_.pop_back();
  return next;
}

bool PendingPath::at_last_name() const {
  return std::ranges::all_of(components_, [](const Component& component) { return component.name.empty(); });
}

bool PendingPath::drop_trailing_slash() {
  if (empty() || !components_.front().name.empty()) return false;
  components_.erase(components_.begin());
  return true;
}

Result<std::string_view> PendingPath::follow(int link) { return follow(link, TRY(read_link(link, ""))); }

Result<std::string_view> PendingPath::follow(int link, std::string target) {
  if (links_ == kMaxLinks) return loop(cat("the links form a loop, or there are more than ", kMaxLinks));
  struct statfs mount{};
  if (::fstatfs(link, &mount) == 0 && (mount.f_flags & kNoSymfollow) != 0) {
    return loop("it goes through a link on a filesystem that is mounted with nosymfollow");
  }
  ++links_;
  splice(targets_.emplace_front(std::move(target)));
  return targets_.front();
}

}  // namespace beneath
