#pragma once

#include <functional>
#include <string_view>

#include "sandbox-helper/executor/file_call.hpp"
#include "sandbox-helper/executor/findings.hpp"

namespace beneath::executor {

// A regular file or a link that git sees.
struct WalkedFile {
  int directory;
  const char* name;
  std::string_view path;  // From the root.
  bool regular;
};

struct WalkPlan {
  using Visit = std::function<Result<>(const WalkedFile&)>;
  // Both take a path from the starting directory.
  std::function<bool(std::string_view)> wants_directory;
  std::function<bool(std::string_view)> wants_file;
  std::function<Visit()> make_visit;  // Called once on each thread.
  std::size_t files_per_task;         // How finely one directory's files are shared out.
};

// Visits what lies below the request's path, on every core, roughly in path order. It follows no link, and leaves out
// what `findings` no longer wants.
Result<> walk(FileCall& call, const WalkPlan& plan, Findings& findings);

// For an entry that could not be read: passes over one that has gone and counts one that is closed to us. A lack of
// memory or descriptors is an error, since the search would miss files that can be read.
Result<> pass_over(std::string_view path, int error_number, Findings& findings);

}  // namespace beneath::executor
