#include "common/git/layout.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace beneath {

bool same_name(std::string_view a, std::string_view b) {
  const auto fold = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(a, b, {}, fold, fold);
}

bool has_suffix(std::string_view name, std::string_view suffix) {
  return name.size() >= suffix.size() && same_name(name.substr(name.size() - suffix.size()), suffix);
}

bool is_below(std::string_view top, std::string_view path) {
  return path.size() > top.size() && path[top.size()] == '/' && same_name(path.substr(0, top.size()), top);
}

GitPlace place_within(GitPlace parent, std::string_view name) {
  switch (parent) {
    case GitPlace::content:
      return has_suffix(name, ".git") ? GitPlace::git_dir : GitPlace::content;
    case GitPlace::data:
      return has_suffix(name, ".git") ? GitPlace::git_dir : GitPlace::data;
    case GitPlace::names:
      return GitPlace::git_dir;
    case GitPlace::hooks:
      return GitPlace::hooks;
    case GitPlace::git_dir:
      break;
  }
  if (same_name(name, "hooks")) return GitPlace::hooks;
  if (same_name(name, "modules") || same_name(name, "worktrees")) return GitPlace::names;
  if (same_name(name, "objects") || same_name(name, "refs") || same_name(name, "logs")) return GitPlace::data;
  return GitPlace::git_dir;
}

bool is_hook_name(std::string_view name) {
  static const auto names = split(kHookNames, ' ');
  return is_listed(names, ascii_lower(name));
}

int submodule_depth(std::string_view text) {
  GitPlace place = GitPlace::content;
  int depth = 0;
  for (const std::string_view part : split(text, '/')) {
    if (part == "." || (place == GitPlace::content && part != ".git")) continue;
    if (place == GitPlace::git_dir && part == "modules") ++depth;
    place = place_within(place, part);
  }
  return depth;
}

bool spells_git_dir(GitPlace start, std::string_view text) {
  GitPlace place = start;
  for (const std::string_view part : split(text, '/')) {
    if (place == GitPlace::content) {
      // Only ".git" will do: "name.git" may be a link.
      if (part == ".git") place = GitPlace::git_dir;
    } else if (part == "..") {
      return false;
    } else if (part != ".") {
      place = place_within(place, part);
    }
  }
  return place == GitPlace::git_dir;
}

}  // namespace beneath
