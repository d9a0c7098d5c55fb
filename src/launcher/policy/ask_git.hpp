#pragma once

#include <string>
#include <vector>

#include "common/git/config.hpp"
#include "launcher/policy/view.hpp"

namespace beneath::policy {

struct ListedEntry {
  std::string file;
  git::ConfigEntry entry;
};

// The global config as the user's own git reads it at the root, with each condition of an include decided. Listing a
// config runs nothing that it names. `not_found` if there is no git, or it cannot read its config either.
Result<std::vector<ListedEntry>> ask_git_for_global_config(const View& view);

}  // namespace beneath::policy
