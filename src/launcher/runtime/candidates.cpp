#include "launcher/runtime/candidates.hpp"

#include <dirent.h>

#include <algorithm>

#include "common/base/file.hpp"

namespace beneath {

std::vector<std::string> candidates(const std::string& typed,
                                    const std::function<Result<Fd>(const std::string&)>& open_directory) {
  const std::string parent = typed.substr(0, typed.rfind('/') + 1);
  const std::string start = typed.substr(parent.size());
  const Result<Fd> directory = open_directory(parent.empty() ? "." : parent);
  if (!directory) return {};

  std::vector<std::string> found;
  for (const DirEntry& entry : list_directory(directory->get()).value_or(std::vector<DirEntry>())) {
    if (!entry.name.starts_with(start) || (start.empty() && entry.name.starts_with('.'))) continue;
    std::string path = parent + entry.name;
    if (entry.type == DT_DIR || (entry.type == DT_LNK && open_directory(path))) path += '/';
    found.push_back(std::move(path));
  }
  if (start == "..") found.push_back(typed + '/');
  std::ranges::sort(found);
  return found;
}

}  // namespace beneath
