#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/git/objects.hpp"
#include "common/protect/ledger.hpp"
#include "common/protect/protection.hpp"
#include "common/protect/table.hpp"

// Tells the user's part of a repository's history from the sandboxes' part.
namespace beneath {

// Where the root's repository is, or where `git init` would put it.
std::string repository_of(const Protection& protection);

// To be called before a sandbox changes the repository. It first ends the turns of sandboxes that were killed.
Result<Ledger::Turn> begin_turn(Ledger& ledger, const Table& table, const std::string& repository);

// Notes what is new in the refs, and what is staged at protected names, as a sandbox's. False if the turn stays open,
// because one of those files could still be changed unseen. The index is looked at only if `with_index`.
Result<bool> end_turn(Ledger& ledger, const Table& table, const std::string& repository, Ledger::Turn turn,
                      bool with_index, bool writers_gone);

// The versions that one path has in the user's commits. It reads no more of the history than a question needs.
class PathHistory {
 public:
  static constexpr std::size_t kMaxCommits = 50'000;

  PathHistory(std::string repository, std::string_view name);

  // Whether that version is among them; with none, whether there is any. Nothing if that is not known after a few
  // milliseconds' work, and it must be asked again.
  std::optional<bool> has(const Ledger& ledger, const Version* version);

 private:
  struct Found {
    git::TreeEntry entry;
    std::vector<std::string> way;  // The ids of the trees, and its own.
  };
  bool holds(const Version* version) const;
  void reach(const Ledger& ledger, const std::string& id, Ledger::Era era, bool first);
  void visit(const Ledger& ledger, git::ObjectStore& store, const std::string& id);
  std::optional<Found> look_up(git::ObjectStore& store, const std::string& tree, std::size_t depth);

  std::string repository_;
  std::vector<std::string> parts_;
  std::size_t tips_taken_ = 0;
  std::size_t visits_ = 0;
  std::deque<std::string> queue_;
  std::map<std::string, Ledger::Era> reached_;  // The earliest era in which each commit is known to be the user's.
  std::map<std::pair<std::string, std::size_t>, std::optional<Found>> subtrees_;
  std::vector<git::TreeEntry> versions_;
};

}  // namespace beneath
