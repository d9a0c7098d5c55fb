#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace beneath {

// What one run or tool call changed before it ended or paused.
struct StepInfo {
  std::uint32_t id = 0;
  std::int64_t started = 0;  // In seconds since 1970.
  std::string command;
  std::vector<std::uint32_t> undoes;  // Empty unless it is an undo.
  bool undone = false;
  bool running = false;
  bool cut_short = false;  // By a kill or a full disk.
};

// With neither field, the newest step that is neither undone nor an undo.
struct StepChoice {
  std::optional<std::uint32_t> step;
  std::optional<std::chrono::seconds> since;  // All the steps that went on within this long before now.
};

struct FileChange {
  enum class Kind { added, modified, deleted };
  std::string path;  // From the root, or absolute if it lies outside.
  Kind kind = Kind::modified;
  bool is_directory = false;
  bool ignored = false;  // By git.
  bool saved = true;     // If not, an undo cannot bring back what was there.
};

struct Changes {
  std::vector<StepInfo> steps;    // Oldest first. Empty if there is none to choose.
  std::vector<FileChange> files;  // Net of the steps, sorted.
};

struct UndoRequest {
  StepChoice choice;
  std::vector<std::string> paths;  // Only these and what is below them. Absolute, or from the root.
  bool force = false;              // Also over what has changed since.
};

struct UndoResult {
  struct Miss {
    std::string path;
    std::string why;
  };
  std::vector<StepInfo> steps;
  std::vector<std::string> changed_since;  // If there are any, nothing was done.
  std::vector<Miss> not_restored;
  std::uint32_t own_step = 0;  // Undoing this undoes the undo.

  bool ok() const { return changed_since.empty() && not_restored.empty(); }
};

}  // namespace beneath
