#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/glob.hpp"
#include "common/git/layout.hpp"
#include "common/protect/change.hpp"
#include "common/protect/pins.hpp"
#include "common/protect/protection.hpp"

namespace beneath {

// The file tools write NAME by way of NAME and this, so --unprotect NAME covers both.
constexpr std::string_view kDraftSuffix = ".beneath-draft";

// Protected files that git must be able to write, and whose content is judged instead.
enum class Vetted { config, pointer, commondir };

// The one definition of protected names. Paths are absolute, with no links before their last component.
// Not safe for concurrent use: it reads the repository's config again when that changes.
class ProtectedNames {
 public:
  // `other_trees` are the further places that a command can write and that outlast it. Repositories there are held to
  // the same rules, since a link could make one part of the workspace.
  static Result<ProtectedNames> make(Protection protection, std::vector<std::string> other_trees = {});

  // The rule that forbids the change, as a phrase for a person, or nothing.
  std::optional<std::string> forbids(std::string_view path, Change change);
  // The same for moving what is at `from` now, and all that is below it.
  // `type` is its S_IFMT bits, if the caller knows them.
  std::optional<std::string> forbids_move(std::string_view from, std::string_view to, mode_t type = 0);
  // Whether a directory would turn what it holds into parts of a git directory, so that it may only be copied there.
  bool must_be_copied(std::string_view from, std::string_view to) const;

  // Whether a name below a directory could be judged otherwise once that has moved.
  bool depends_on_place(std::string_view from, std::string_view to) const;
  // Whether the change would make a protected config of the ordinary file beside `path`.
  bool seals_config(std::string_view path, Change change) const;

  // Set where writing `path` is forbidden only until its content has been vetted.
  std::optional<Vetted> vetted_as(std::string_view path);
  // Why the file may not go from `before` to `after`, or nothing.
  std::optional<std::string> vet(Vetted kind, std::string_view path, std::string_view before,
                                 std::string_view after) const;

  void note_new_directory(std::string_view path);
  // For hosts without a broker: the paths to bind read-only, of which some may not exist.
  std::vector<Pin> fixed_paths() const;

 private:
  ProtectedNames() = default;
  void refresh();
  std::string_view tree_of(std::string_view path) const;
  GitPlace place_of(std::string_view path) const;
  // Whether its directory is a git directory by name.
  bool is_judged_by_name(std::string_view path) const;
  bool is_own_git_dir(std::string_view path) const;
  bool matches_any(const std::vector<Glob>& globs, std::string_view path) const;
  bool may_hold_listed(std::string_view directory) const;
  bool is_foreign_record(std::string_view path, Change change) const;
  std::optional<std::string_view> listed_rule(std::string_view path, Change change) const;
  std::optional<std::string_view> layout_rule(std::string_view path, Change change) const;
  std::optional<std::string_view> content_rule(std::string_view path, Change change) const;
  std::optional<std::string> listed_rule_below(const std::string& from, const std::string& to) const;
  std::optional<std::string> vet_pointer(std::string_view path, std::string_view text) const;

  Protection protection_;
  std::vector<std::string> trees_;
  std::vector<Glob> protect_;
  std::vector<Glob> unprotect_;
  Result<Pins> pins_;
  std::string config_path_;
  std::optional<std::array<std::int64_t, 4>> config_stamp_;
  std::set<std::string, std::less<>> own_records_;
};

}  // namespace beneath
