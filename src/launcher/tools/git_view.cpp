#include "launcher/tools/git_view.hpp"

#include <linux/openat2.h>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/git/config.hpp"
#include "launcher/policy/settings.hpp"

namespace beneath {
namespace {

// The sandbox can write the git directories, so a link there must not lead this process to another file.
Fd open_unlinked(const std::string& path) {
  return open_resolved(AT_FDCWD, path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY, 0, RESOLVE_NO_SYMLINKS);
}

std::string read_unlinked(const std::string& path) {
  const Fd file = open_unlinked(path);
  return file ? read_all(file.get(), git::kMaxConfigBytes).value_or("") : "";
}

std::optional<std::string> own_excludes_file(const Protection& names) {
  std::optional<std::string> path;
  const auto entries = git::parse_config(read_unlinked(names.common_dir + "/config"));
  if (!entries) return path;
  for (const git::ConfigEntry& entry : *entries) {
    if (entry.key == "core.excludesfile") path = entry.value;
  }
  return path ? std::optional(git::parse_path(*path, names.user_home)) : std::nullopt;
}

}  // namespace

Fd add_git_view(const Spec& spec, FileRequest& request) {
  const Protection& names = spec.names;
  request.root = names.root;
  request.global_excludes = global_git_ignore(spec);
  if (names.git_dir.empty()) return {};
  if (const auto path = own_excludes_file(names)) request.global_excludes = read_unlinked(join_path(names.root, *path));
  if (!is_within(names.root, names.common_dir))
    request.info_excludes = read_unlinked(names.common_dir + "/info/exclude");
  return is_within(names.root, names.git_dir) ? Fd() : open_unlinked(names.git_dir + "/index");
}

}  // namespace beneath
