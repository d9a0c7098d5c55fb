#include "common/protect/unnamed_repository.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/git/config.hpp"
#include "common/git/layout.hpp"
#include "common/protect/pins.hpp"

namespace beneath {
namespace {

constexpr std::string_view kCompletionRule = "it would make a git repository of the hooks or the config beside it";

// 0 if there is no such entry. One that cannot be examined may be anything, so it passes for a link.
mode_t type_in(std::string_view directory, std::string_view name) {
  struct stat status{};
  if (::lstat(join_path(directory, name).c_str(), &status) == 0) return status.st_mode & S_IFMT;
  return errno == ENOENT || errno == ENOTDIR ? 0 : S_IFLNK;
}

bool has_no_hooks(std::string_view directory) {
  const mode_t type = type_in(directory, "hooks");
  if (type != S_IFDIR) return type != S_IFLNK;
  const auto entries = list_directory(AT_FDCWD, join_path(directory, "hooks"));
  return entries && std::ranges::none_of(*entries, [](const DirEntry& entry) {
           return entry.type != DT_DIR && is_hook_name(entry.name);
         });
}

bool has_inert_config(std::string_view directory, const ConfigJudge& is_inert) {
  const mode_t type = type_in(directory, "config");
  if (type != S_IFREG) return type == 0 || type == S_IFDIR;
  const std::string path = join_path(directory, "config");
  const auto text = read_file(AT_FDCWD, path, git::kMaxConfigBytes);
  return text && is_inert(path, *text);
}

}  // namespace

bool holds_repository(std::string_view directory) {
  return type_in(directory, "objects") != 0 && type_in(directory, "refs") != 0;
}

bool completes_repository(std::string_view path) {
  const std::string_view name = last_component(path);
  if (!same_name(name, "objects") && !same_name(name, "refs")) return false;
  const std::string_view directory = parent_of(path);
  return type_in(directory, name) == 0 && type_in(directory, same_name(name, "refs") ? "objects" : "refs") != 0;
}

// A "commondir" can borrow the objects and refs of another directory, so a "config.worktree" counts anywhere.
bool is_unnamed_config(std::string_view path) {
  const std::string_view name = last_component(path);
  return same_name(name, "config.worktree") || (same_name(name, "config") && holds_repository(parent_of(path)));
}

bool is_unnamed_hooks(std::string_view path) {
  return same_name(last_component(path), "hooks") && holds_repository(parent_of(path));
}

bool is_unnamed_hook(std::string_view path) {
  return same_name(last_component(parent_of(path)), "hooks") && is_hook_name(last_component(path)) &&
         holds_repository(parent_of(parent_of(path)));
}

std::optional<std::string_view> unnamed_repository_rule(std::string_view path, Change change,
                                                        const ConfigJudge& is_inert) {
  if (change == Change::remove || change == Change::metadata) return std::nullopt;
  const std::string_view directory = parent_of(path);
  if (completes_repository(path) && !(has_no_hooks(directory) && has_inert_config(directory, is_inert)))
    return kCompletionRule;
  if (change == Change::make_directory) return std::nullopt;
  if (is_unnamed_config(path)) return kConfigRule;
  if (same_name(last_component(path), "commondir")) return kPointerRule;
  if (change != Change::write && is_unnamed_hooks(path)) return kHookRule;
  return std::nullopt;
}

}  // namespace beneath
