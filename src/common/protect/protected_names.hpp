#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/protect/judge.hpp"
#include "common/protect/scanner.hpp"

namespace beneath {

// The scanner and the judge together, and the questions that need a look at the disk besides. Paths are absolute, with
// no links before their last component. Not safe for concurrent use.
class ProtectedNames {
 public:
  using Objection = std::optional<std::string>;  // A phrase for a person, or nothing.

  // Reads nothing yet: call refresh() before a question, and again whenever the disk may have changed.
  static Result<ProtectedNames> make(Protection protection, std::vector<std::string> other_trees = {});
  void refresh() { scanner_.refresh(); }
  Scanner& scanner() { return scanner_; }
  const Table& table() const { return scanner_.table(); }

  // Its rule lasts until the next refresh().
  Verdict judge(std::string_view path, Change change);
  // For a change whose content will not be looked at.
  Objection forbids(std::string_view path, Change change);
  // The same for moving what is at `from` now, and all that is below it. `type` is its S_IFMT bits, if they are known.
  Objection forbids_move(std::string_view from, std::string_view to, mode_t type = 0);
  // Whether a directory would turn what it holds into parts of a git directory, so that it may only be copied there.
  bool must_be_copied(std::string_view from, std::string_view to) const;
  // For making a checkout of a directory, where files may lie ready that git would then run.
  Objection forbids_checkout(std::string_view checkout, const std::string& git_dir) const;
  // Whether a link at a protected name would lead only to what no command has written.
  bool may_lead_to(std::string_view link, std::string_view target);

  // For a config or a pointer, whose `need` is met or not by what it says.
  Objection vet(Need need, std::string_view path, std::string_view before, std::string_view after);

  // For hosts without a broker: the paths to bind read-only, of which some may not exist.
  std::vector<Pin> fixed_paths() const;

 private:
  explicit ProtectedNames(Scanner scanner) : scanner_(std::move(scanner)) {}
  Objection forbids_below(const std::string& from, const std::string& to);
  Objection vet_pointer(std::string_view path, std::string_view text);
  bool may_be_worktree(std::string_view config, std::string_view worktree);

  Scanner scanner_;
};

}  // namespace beneath
