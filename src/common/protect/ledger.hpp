#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "common/protect/push_targets.hpp"

namespace beneath {

// What a file or a link holds, as git would store it.
struct Version {
  static constexpr std::size_t kMaxBytes = 16 << 20;
  static constexpr mode_t kLink = 0120000;
  static mode_t mode_of_file(mode_t permissions) { return (permissions & 0100) != 0 ? 0100755 : 0100644; }

  mode_t mode = 0;
  std::string content;

  // What is at the path now. `not_found` if that is neither a file nor a link.
  static Result<Version> read(int directory, const std::string& path);
};

// What the user has had at protected names, and which of a repository's objects are the user's. All the sandboxes of a
// repository append lines to one file and never wait for one another. The file holds only ids and hashes.
//
// A sandbox changes the repository only within a turn, which it begins and ends in the ledger. What the refs hold while
// no turn is open is the user's, and what is new in them at the end of one is a sandbox's. The first word stands.
// Not safe for concurrent use.
class Ledger {
 public:
  // The number is the version of the format.
  static constexpr const char* kFileName = "ledger-1";
  // How many turns had begun.
  using Era = std::uint64_t;
  using Turn = std::uint64_t;
  using Ids = std::set<std::string>;

  // `file` is open for reading and appending.
  explicit Ledger(int file) : file_(file) {}
  // Reads what has been appended since.
  Result<> catch_up();

  Result<> note_on_disk(std::string_view path, const Version& version);
  // With no version, whether any was.
  bool was_on_disk(std::string_view path, const Version* version) const;

  Era era() const { return era_; }
  bool has_open_turns() const { return !open_.empty(); }
  // Those whose process has gone.
  std::vector<Turn> abandoned_turns() const;
  // `tips` count as the user's if no turn has been open since `read_in`.
  Result<Turn> begin_turn(const Ids& tips, Era read_in);
  // Without a turn, the ids are noted and nothing ends.
  Result<> end_turn(std::optional<Turn> turn, const Ids& made);

  bool knows(const std::string& id) const { return users_.contains(id) || made_.contains(id); }
  // In the order in which they were noted.
  const std::vector<std::pair<std::string, Era>>& users_tips() const { return tips_; }
  // Whether a sandbox had made or fetched the object by then; with no id, any object.
  bool made_by(Era era, const std::string& id) const;
  bool any_made_by(Era era) const { return first_made_ <= era; }

  // Why the config may not go from one set of targets to the other, or nothing.
  std::optional<std::string> forbids_targets(std::string_view config, const PushTargets& before,
                                             const PushTargets& after) const;
  Result<> note_targets(std::string_view config, const PushTargets& before, const PushTargets& after);

 private:
  struct Target {
    std::string users = "-";  // As the user last set it.
    std::string left = "-";   // As a sandbox last left it.
    bool operator==(const Target&) const = default;
  };
  Target target_after(std::string_view config, const std::string& name, const PushTargets& before,
                      const PushTargets& after) const;
  Result<> append(std::string_view lines);
  void replay(std::string_view line);

  int file_;
  off_t read_ = 0;
  Era era_ = 0;
  Era first_made_ = ~Era{0};
  std::set<Turn> open_;
  std::set<Turn> own_;
  std::map<std::string, std::set<std::string>> on_disk_;
  Ids users_;
  std::vector<std::pair<std::string, Era>> tips_;
  std::map<std::string, Era> made_;
  std::map<std::string, Target> targets_;
};

}  // namespace beneath
