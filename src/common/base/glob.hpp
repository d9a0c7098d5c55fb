#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/error.hpp"

namespace beneath {

// A pattern on whole relative paths: `*`, `?` and `[]` within a component, `**` across them, `{a,b}`, and `\` to
// escape. A leading dot is not special. A match takes time in proportion to the pattern's length times the path's.
class Glob {
 public:
  static constexpr std::size_t kMaxLength = 4096;
  // Git has no braces, and its `?` and `[]` take a byte where the usual ones take a UTF-8 character.
  enum class Dialect : std::uint8_t { usual, git };

  // Fails with `invalid_arguments`, or `too_large`.
  static Result<Glob> compile(std::string_view pattern, Dialect dialect = Dialect::usual);

  bool matches(std::string_view path) const;
  // Whether anything strictly below `directory` could match.
  bool may_match_below(std::string_view directory) const;
  // Whether that is so for its name, where it would not be for just any name beside it.
  bool singles_out(std::string_view directory) const;
  // Text that every match starts with, and ends with.
  const std::string& prefix() const { return prefix_; }
  const std::string& suffix() const { return suffix_; }

 private:
  class Compiler;
  class States;

  // A state of the automaton. Moves that take no input lead only forward.
  struct Step {
    enum class Op : std::uint8_t { literal, set, star, anything, directories, fork, jump, accept };
    Op op;
    std::uint32_t value = 0;  // A character, an index into sets_, or another step.
  };
  struct Set {
    bool negated = false;
    std::vector<std::pair<std::uint32_t, std::uint32_t>> ranges;
  };

  Glob() = default;
  void advance(States& now, std::uint32_t character, States& next) const;
  void run(std::string_view text, States& states) const;

  Dialect dialect_ = Dialect::usual;
  bool name_only_ = false;  // The pattern was `**/NAME`, and the steps are those of NAME.
  std::string prefix_;
  std::string suffix_;
  std::string infix_;  // The longest other text that every match holds.
  std::vector<Step> steps_;
  std::vector<Set> sets_;
};

}  // namespace beneath
