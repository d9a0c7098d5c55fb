#include <sys/stat.h>

#include "common/base/file.hpp"

namespace beneath {
namespace {

// One directory on the way down. It is not held open, so that depth costs neither descriptors nor stack.
struct Level {
  std::string name;
  std::pair<dev_t, ino_t> id;
  std::vector<DirEntry> left;
};

std::pair<dev_t, ino_t> id_of(const Fd& directory) {
  struct stat status{};
  ::fstat(directory.get(), &status);
  return {status.st_dev, status.st_ino};
}

// False for a directory that must be emptied first.
Result<bool> remove_at_once(int directory, const std::string& name) {
  if (::unlinkat(directory, name.c_str(), 0) == 0 || errno == ENOENT) return true;
  if (errno == EISDIR && ::unlinkat(directory, name.c_str(), AT_REMOVEDIR) == 0) return true;
  if (errno == ENOTEMPTY || errno == EEXIST) return false;
  return fail_errno(name);
}

Result<Fd> descend(int directory, const std::string& name, std::vector<Level>& levels) {
  Fd place = TRY(open_at(directory, name, O_PATH | O_DIRECTORY | O_NOFOLLOW));
  if (::faccessat(place.get(), ".", R_OK | W_OK | X_OK, 0) != 0) ::chmod(path_of_fd(place.get()).c_str(), S_IRWXU);
  const Fd listing = TRY(open_at(place.get(), ".", O_RDONLY));
  std::vector<DirEntry> entries = TRY(list_directory(listing.get()));
  levels.push_back({name, id_of(place), std::move(entries)});
  return place;
}

}  // namespace

Result<> remove_tree(int directory, const std::string& name) {
  if (::unlinkat(directory, name.c_str(), AT_REMOVEDIR) == 0) return {};
  if (errno == ENOENT || errno == ENOTDIR) return remove_at_once(directory, name).map([](bool) {});
  Result<> outcome;
  std::vector<Level> levels;
  Fd current = TRY(descend(directory, name, levels));
  while (!levels.empty()) {
    if (!levels.back().left.empty()) {
      const std::string entry = std::move(levels.back().left.back().name);
      levels.back().left.pop_back();
      const auto removed = remove_at_once(current.get(), entry);
      if (removed && *removed) continue;
      auto below = removed ? descend(current.get(), entry, levels) : Failure(removed.error());
      if (below) current = std::move(*below);
      if (!below && outcome) outcome = Failure(below.error());
      continue;
    }
    const std::string emptied = std::move(levels.back().name);
    levels.pop_back();
    if (!levels.empty()) {
      current = TRY(open_at(current.get(), "..", O_PATH));
      if (id_of(current) != levels.back().id)
        return fail(Code::busy, emptied + " was moved while it was being removed");
    }
    const int parent = levels.empty() ? directory : current.get();
    if (::unlinkat(parent, emptied.c_str(), AT_REMOVEDIR) != 0 && outcome) outcome = fail_errno(emptied);
  }
  return outcome;
}

}  // namespace beneath
