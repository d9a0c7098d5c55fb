#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "common/base/error.hpp"

namespace beneath::git {

// The common directory, and the record of each linked worktree.
Result<std::vector<std::string>> git_dirs_of(const std::string& common_dir);

// Gives a file's content, and "" for one that is not there.
using ReadFile = std::function<Result<std::string>(const std::string& path)>;

// Every id that a ref, a HEAD of any kind or the stash list holds in any checkout of the repository, whether it keeps
// them in files or in reftables. Some may be out of date, or name no object.
Result<std::set<std::string>> read_tips(const std::string& common_dir, const ReadFile& read);

}  // namespace beneath::git
