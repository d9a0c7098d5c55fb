#pragma once

#include "common/journal/orders.hpp"
#include "launcher/history/replay.hpp"

namespace beneath::history {

struct UndoPlan {
  std::vector<journal::Order> orders;  // They overwrite what has changed since.
  std::vector<std::string> changed_since;
  std::vector<UndoResult::Miss> not_restored;
  bool found_any = false;  // Of the paths.
};

// How to get from what is on the disk now to what was there before the steps, at or below `paths` if there are any.
// It only reads the disk, and uses up the replay.
UndoPlan plan_undo(Replay& replay, const std::vector<std::string>& paths);

}  // namespace beneath::history
