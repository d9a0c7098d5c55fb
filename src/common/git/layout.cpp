#include "common/git/layout.hpp"

#include <sys/stat.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath::git {

std::string fold_case(std::string_view name) {
  if (std::ranges::all_of(name, [](unsigned char byte) { return byte < 0x80; })) return ascii_lower(name);
  // A part that is not UTF-8 must not keep the others from being folded.
  if (const std::size_t slash = name.rfind('/'); slash != std::string_view::npos) {
    std::string folded;
    for (const std::string_view part : split(name, '/')) folded += cat('/', fold_case(part));
    return name.starts_with('/') ? folded : folded.substr(1);
  }
  // As ext4 and f2fs compare names.
  constexpr int kOptions = UTF8PROC_CASEFOLD | UTF8PROC_DECOMPOSE | UTF8PROC_IGNORE;
  utf8proc_uint8_t* mapped = nullptr;
  const auto size = ::utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(name.data()), std::ssize(name), &mapped,
                                   static_cast<utf8proc_option_t>(kOptions));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(mapped, std::free);
  return size > 0 ? std::string(reinterpret_cast<const char*>(mapped), size) : ascii_lower(name);
}

Area area_within(Area parent, std::string_view name) {
  switch (parent) {
    case Area::content:
    case Area::data:
      return name.ends_with(".git") ? Area::git_dir : parent;
    case Area::hooks:
      return Area::hooks;
    case Area::nested_refs:
      if (name == "heads" || name == "tags" || name == "remotes") return Area::data;
      [[fallthrough]];
    case Area::nested:
      return name == "refs" ? Area::nested_refs : Area::nested;
    case Area::git_dir:
      break;
  }
  if (name == "hooks") return Area::hooks;
  if (name == "modules" || name == "worktrees") return Area::nested;
  return name == "objects" || name == "refs" || name == "logs" ? Area::data : Area::git_dir;
}

bool may_be_git_dir(Area area) { return area == Area::git_dir || area >= Area::nested; }

bool is_hook_name(std::string_view name) {
  static const auto names = split(kHookNames, ' ');
  return is_listed(names, name);
}

bool spells_git_dir(Area start, std::string_view text) {
  Area area = start;
  for (const std::string_view part : split(text, '/')) {
    if (part == ".") continue;
    if (area != Area::content && part == "..") return false;
    const Area next = area_within(area, part);
    // A directory that is merely called "name.git" may hold checkouts, and their content is not judged.
    area = area == Area::git_dir && next != Area::nested && !part.ends_with(".git") ? Area::content : next;
  }
  return may_be_git_dir(area);
}

bool has_repository_names(int directory, const std::string& path) {
  const auto has = [&](const char* name) {
    struct stat status{};
    return ::fstatat(directory, join_path(path, name).c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
  };
  return has("HEAD") && ((has("objects") && has("refs")) || has("commondir"));
}

bool has_valid_head(int directory, const std::string& path) {
  constexpr std::size_t kShortestId = 40;
  const std::string head = join_path(path, "HEAD");
  if (const auto target = read_link(directory, head)) return target->starts_with("refs/");
  const Fd file = open_at(directory, head, O_RDONLY | O_NONBLOCK | O_NOCTTY).value_or(Fd());
  std::array<char, 256> start{};
  const std::string_view text(start.data(), std::max<ssize_t>(::pread(file.get(), start.data(), start.size(), 0), 0));
  if (text.starts_with("ref:")) return text.find("refs/") != std::string_view::npos;
  return std::min(text.find_first_not_of("0123456789abcdefABCDEF"), text.size()) >= kShortestId;
}

}  // namespace beneath::git
