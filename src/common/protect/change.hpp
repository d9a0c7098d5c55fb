#pragma once

namespace beneath {

enum class Change {
  write,
  make_directory,
  make_link,
  make_probe_link,  // The one that git init makes, which leads to a neighbour under the same rules as itself.
  remove,
  remove_directory,  // It is empty, or what it holds is judged too.
  metadata,
};

}  // namespace beneath
