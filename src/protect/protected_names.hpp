#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "protect/protection.hpp"

namespace beneath {

enum class Change { write, make_directory, make_link, remove };

// The one definition of protected names. Paths are absolute, with no links before their last component.
// Not safe for concurrent use: it reads the repository's config again when that changes.
class ProtectedNames {
 public:
  static Result<ProtectedNames> make(Protection protection);

  // The rule that forbids the change, as a phrase for a person, or nothing.
  std::optional<std::string> forbids(std::string_view path, Change change);
  // The same for moving what is at `from` now, and all that is below it.
  std::optional<std::string> forbids_move(std::string_view from, std::string_view to);
};

}  // namespace beneath
