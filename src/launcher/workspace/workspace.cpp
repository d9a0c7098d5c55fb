#include "launcher/workspace/workspace.hpp"

#include <pwd.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/config.hpp"
#include "common/git/pointer.hpp"

namespace beneath {
namespace {

std::optional<struct stat> status_of(const std::string& path, int flags = 0) {
  struct stat status{};
  if (::fstatat(AT_FDCWD, path.c_str(), &status, flags) != 0) return std::nullopt;
  return status;
}

bool is_directory(const std::string& path, int flags = 0) {
  const auto status = status_of(path, flags);
  return status && S_ISDIR(status->st_mode);
}

Result<std::string> real_directory(const std::string& path) {
  if (path.empty()) return fail(Code::invalid_root, "the workspace's path is empty");
  if (path.size() >= PATH_MAX) return fail(Code::invalid_root, "the workspace's path is too long");
  if (path.find('\0') != std::string::npos) return fail(Code::invalid_root, "the workspace's path holds a NUL byte");
  auto real = real_path(path);
  if (real && !is_directory(*real)) real = fail_errno(path, ENOTDIR);
  if (!real) return fail(Code::invalid_root, cat("cannot use as a workspace ", real.error().message));
  return real;
}

// A static program cannot use getpwuid.
std::string home_in_passwd() {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen("/etc/passwd", "re"), std::fclose);
  std::array<char, 4096> buffer;
  passwd entry{};
  passwd* found = nullptr;
  while (file && ::fgetpwent_r(file.get(), &entry, buffer.data(), buffer.size(), &found) == 0) {
    if (entry.pw_uid == ::geteuid()) return entry.pw_dir;
  }
  return "/";
}

// Whether `directory` is "/", the user's home or a directory above that.
class HoldsHome {
 public:
  HoldsHome() {
    const char* variable = std::getenv("HOME");
    const std::string home = variable != nullptr && *variable == '/' ? variable : home_in_passwd();
    spelled_ = normalize(home);
    real_ = real_path(home).value_or(spelled_);
  }
  bool operator()(std::string_view directory) const {
    return is_within(directory, real_) || is_within(directory, spelled_);
  }

 private:
  std::string spelled_;
  std::string real_;
};

bool is_checkout(const std::string& directory) {
  const std::string marker = join_path(directory, ".git");
  const auto target = status_of(marker);
  if (!target || (!S_ISDIR(target->st_mode) && !S_ISREG(target->st_mode))) return false;
  // Anyone can make /tmp/.git, and that must not widen the root of those who work below it.
  const auto entry = status_of(marker, AT_SYMLINK_NOFOLLOW);
  const auto holder = status_of(directory);
  return entry && holder && ((holder->st_mode & S_ISVTX) == 0 || entry->st_uid == holder->st_uid);
}

Result<> infer_root(Workspace& workspace, const std::string& start) {
  const HoldsHome holds_home;
  if (holds_home(start)) {
    return fail(Code::invalid_root, cat(start, " holds your whole home directory, so it is not taken as a workspace; ",
                                        "start in a project, or pass --root ", shell_quote(start)));
  }
  for (std::string_view above = start; !holds_home(above); above = parent_of(above)) {
    if (!is_checkout(std::string(above))) continue;
    (workspace.root.empty() ? workspace.root : workspace.enclosing.emplace_back()) = above;
  }
  if (workspace.root.empty()) workspace.root = start;
  workspace.inferred = true;
  return {};
}

// Only the shell knows through which links the current directory was entered.
std::string spelling_of(const std::string& start, const std::string& real) {
  const char* current = std::getenv("PWD");
  const std::string spelled = join_path(current != nullptr ? current : "", start);
  const bool plain = spelled.find("..") == std::string::npos && spelled.starts_with('/') && normalize(spelled) == real;
  return spelled.starts_with('/') && !plain ? spelled : "";
}

std::optional<std::string> configured_worktree(const std::string& git_dir) {
  std::optional<std::string> worktree;
  // Sparse checkout moves the setting to the second file.
  for (const char* name : {"config", "config.worktree"}) {
    const auto entries = git::read_config(join_path(git_dir, name));
    if (!entries) continue;
    for (const git::ConfigEntry& entry : *entries) {
      if (entry.key == "core.worktree" && entry.value) worktree = join_path(git_dir, *entry.value);
    }
  }
  return worktree;
}

bool is_repository(const std::string& directory) {
  return is_directory(directory + "/objects") && is_directory(directory + "/refs") &&
         status_of(directory + "/HEAD", AT_SYMLINK_NOFOLLOW);
}

// Whether a git directory outside the root names the root as its checkout. The names are compared as text: git
// records real paths, and a link on the way could be one that a sandbox planted.
bool points_back(const std::string& git_dir, const std::string& common_dir, const std::string& root) {
  if (!is_repository(common_dir) || HoldsHome()(common_dir)) return false;
  if (git_dir == common_dir) {
    const auto worktree = configured_worktree(git_dir);
    return worktree && normalize(*worktree) == root;
  }
  const auto checkout = git::read_pointer(git::Pointer::checkout, git_dir);
  return parent_of(git_dir) == join_path(common_dir, "worktrees") && checkout &&
         normalize(*checkout) == join_path(root, ".git");
}

// Everything under the root may have been written by an earlier sandbox, so only files outside it can vouch for a
// directory outside it.
void find_git_directories(Workspace& workspace) {
  const std::string& root = workspace.root;
  const std::string marker = join_path(root, ".git");
  if (is_directory(marker, AT_SYMLINK_NOFOLLOW)) {
    workspace.git_dir = workspace.common_dir = marker;
    return;
  }
  const auto git_dir = real_directory(git::read_pointer(git::Pointer::git_dir, root).value_or(marker));
  if (!git_dir) return;
  const auto common_dir = real_directory(git::read_pointer(git::Pointer::common_dir, *git_dir).value_or(*git_dir));
  if (is_within(root, *git_dir)) {
    workspace.git_dir = *git_dir;
    workspace.common_dir = common_dir && is_within(root, *common_dir) ? *common_dir : *git_dir;
  } else if (common_dir && points_back(*git_dir, *common_dir, root)) {
    workspace.git_dir = *git_dir;
    workspace.common_dir = *common_dir;
  }
}

}  // namespace

Result<Workspace> resolve_workspace(const std::string& start, const std::optional<std::string>& root) {
  Workspace workspace;
  if (root) workspace.root = TRY(real_directory(*root));
  const auto real_start = root == start ? Result<std::string>(workspace.root) : real_directory(start);
  if (!root && !real_start) return Failure(real_start.error());
  if (!root) {
    TRY(infer_root(workspace, *real_start));
    workspace.spelled_start = spelling_of(start, *real_start);
  }
  workspace.workdir = real_start ? relative_to(workspace.root, *real_start).value_or(".") : ".";
  find_git_directories(workspace);
  return workspace;
}

}  // namespace beneath
