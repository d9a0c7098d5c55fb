#pragma once

namespace beneath {

enum class Change {
  write,
  make_directory,
  make_link,
  make_probe_link,  // The one that git init makes, which leads to a neighbour under the same rules as itself.
  remove,
  metadata,
};

}  // namespace beneath
