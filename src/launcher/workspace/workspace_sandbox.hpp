#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/error.hpp"
#include "common/protect/protection.hpp"
#include "launcher/workspace/trace.hpp"

namespace beneath {

enum class Operation {
  read,            // The target exists, and may be a directory.
  write,           // The target and its parents may be missing. A final link is followed, a dangling one too.
  chdir,           // The target is a directory.
  make_directory,  // As write, for a directory.
  remove,          // The entry, with all below it. It exists and is not the root. A final link is not followed.
};

std::string_view name_of(Operation operation);

// A path that WorkspaceSandbox has allowed. The disk may have changed since, so open it with open_beneath().
class CheckedPath {
 public:
  // From the root, with no "..", and no link but for the last component of a removal or a move. "." is the root.
  const std::string& relative() const { return relative_; }
  // What was there at the time of the check.
  FileKind kind() const { return kind_; }

 private:
  friend class WorkspaceSandbox;
  CheckedPath(std::string relative, FileKind kind) : relative_(std::move(relative)), kind_(kind) {}

  std::string relative_;
  FileKind kind_;
};

struct CheckedMove {
  CheckedPath source;
  CheckedPath destination;
};

// The only place that decides about a path. Safe for concurrent use, and it changes nothing on disk.
//
// A path is absolute or from the root, and resolves as in the kernel. An error's context has "path", "root" and
// "operation", and may have "link" and "target" (symlink_escape), "rule" (protected_path) or "suggestion" (not_found).
// Once the root's path no longer leads to the directory that it did at first, every check answers `invalid_root`.
class WorkspaceSandbox {
 public:
  static Result<WorkspaceSandbox> make(Protection protection);

  const std::string& root() const;

  // `path` with each name that is written as a listing shows it, as in caf\xe9.txt, in its real bytes. The checks do
  // this.
  std::string unescaped(std::string_view path) const;
  Result<CheckedPath> check(std::string_view path, Operation operation, Trace* trace = nullptr) const;
  // Neither final link is followed. The source exists; the destination and its parents may be missing.
  Result<CheckedMove> check_move(std::string_view source, std::string_view destination) const;

 private:
  struct State;
  explicit WorkspaceSandbox(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace beneath
