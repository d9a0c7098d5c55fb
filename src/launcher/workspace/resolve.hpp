#pragma once

#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "launcher/workspace/trace.hpp"

namespace beneath {

enum class FinalLink { follow, keep };

struct Resolution {
  std::string relative;  // With no links in it, but for a final one that was kept.
  FileKind kind = FileKind::directory;
  std::string first_missing;     // The shortest prefix of `relative` that does not exist, if any.
  bool wants_directory = false;  // The path ended in "/" or "/.".
};

// Resolves `path` from the root as the kernel would, one component at a time, and fails if it ends outside. `root` is
// the link-free path of `root_fd`. Messages do not repeat the path.
//
// The one departure from the kernel: the path may not climb out of a directory that is outside the root and not above
// it, since "/x/../root/f" would tell whether /x exists.
Result<Resolution> resolve_path(const std::string& root, int root_fd, std::string_view path, FinalLink final_link,
                                Trace* trace = nullptr);

}  // namespace beneath
