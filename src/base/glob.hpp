#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace beneath {

// A pattern on whole relative paths: `*`, `?` and `[]` within a component, `**` across them, `{a,b}`, and `\` to
// escape. A leading dot is not special.
class Glob {
 public:
  static Result<Glob> compile(std::string_view pattern);

  bool matches(std::string_view path) const;
  // Whether anything strictly below `directory` could match.
  bool may_match_below(std::string_view directory) const;
};

}  // namespace beneath
