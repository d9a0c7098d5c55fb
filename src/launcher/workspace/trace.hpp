#pragma once

#include <optional>
#include <string>
#include <vector>

namespace beneath {

enum class FileKind { missing, file, directory, link, other };

// How a path was resolved, for showing to a person. A path that ends outside is traced only as far as where it left.
struct Trace {
  struct Step {
    std::string component;
    std::string place;             // Where it led: from the root, or absolute if that is outside.
    std::optional<FileKind> kind;  // Nothing for a directory outside the root.
    std::string target;            // Of a link.
    int depth = 0;                 // How many links deep the component was found.
  };
  std::vector<Step> steps;
  std::optional<std::string> relative;  // The result, if it lies inside, even where the operation is refused.
};

}  // namespace beneath
