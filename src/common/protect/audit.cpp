#include "common/protect/audit.hpp"

#include <sys/stat.h>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/config.hpp"
#include "common/git/layout.hpp"
#include "common/kernel/lease.hpp"
#include "common/protect/config_vetting.hpp"

namespace beneath {
namespace {

// 0 if there is no such entry. One that cannot be examined may be anything, so it passes for a link.
mode_t mode_of(int directory, const std::string& path) {
  struct stat status{};
  if (::fstatat(directory, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return status.st_mode;
  return errno == ENOENT || errno == ENOTDIR ? 0 : S_IFLNK;
}

// Whether the file says now what it will say to git: another job may have it open, or know it by another name.
bool is_settled(int directory, const char* name) {
  const auto file = open_at(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
  struct stat status{};
  return file && ::fstat(file->get(), &status) == 0 && status.st_nlink == 1 && writers_of(file->get()) != Writers::some;
}

bool is_active_config(int directory, const char* name) {
  const mode_t mode = mode_of(directory, name);
  if (mode == 0 || S_ISDIR(mode)) return false;
  if (!S_ISREG(mode) || !is_settled(directory, name)) return true;
  const auto text = read_file(directory, name, git::kMaxConfigBytes);
  return !text || vet_config_change("", *text, [](std::string_view) { return true; });
}

void add_active(int directory, const NamedFile& file, std::vector<std::string>& parts) {
  std::string path = ".";
  for (const std::string_view part : split(file.path, '/')) {
    if (part == "..") return;
    path = join_path(path, part);
    const mode_t mode = mode_of(directory, path);
    if (mode == 0) return;
    // Where a link leads, and what a closed directory holds, can come to light later.
    if (S_ISLNK(mode) || (S_ISDIR(mode) && (mode & S_IRWXU) != S_IRWXU)) return parts.push_back(path);
  }
  if (file.kind != NamedFile::Kind::hooks) {
    if (!S_ISDIR(mode_of(directory, path))) parts.push_back(path);
    return;
  }
  for (const std::string_view hook : split(git::kHookNames, ' ')) {
    const mode_t mode = mode_of(directory, join_path(path, hook));
    if (S_ISLNK(mode) || (S_ISREG(mode) && (mode & 0111) != 0)) parts.push_back(join_path(path, hook));
  }
}

}  // namespace

std::vector<std::string> active_parts_of(int directory, const std::vector<NamedFile>& travelling, bool named) {
  std::vector<std::string> parts;
  if (!git::has_repository_names(directory, ".")) return parts;
  const bool head_may_change = S_ISREG(mode_of(directory, "HEAD")) && !is_settled(directory, "HEAD");
  if (!head_may_change && !git::has_valid_head(directory, ".")) return parts;
  for (const NamedFile& file : travelling) add_active(directory, file, parts);
  if (named) return parts;
  add_active(directory, {NamedFile::Kind::hooks, "hooks"}, parts);
  add_active(directory, {NamedFile::Kind::script, "commondir"}, parts);
  for (const char* name : {"config", "config.worktree"}) {
    if (is_active_config(directory, name)) parts.emplace_back(name);
  }
  return parts;
}

}  // namespace beneath
