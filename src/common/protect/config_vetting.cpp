#include "common/protect/config_vetting.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "common/base/text.hpp"
#include "common/git/config.hpp"
#include "common/protect/inert_config.hpp"
#include "common/protect/named_files.hpp"

namespace beneath {
namespace {

using Entries = std::vector<git::ConfigEntry>;
using Objection = std::optional<std::string>;
using WorktreeJudge = std::function<bool(std::string_view)>;

struct Remote {
  Entries urls;
  bool mirror = false;
  bool has_active_entries = false;
};

// What vetting needs to know of one config.
struct Summary {
  Summary(const Entries& entries, ConfigRole role) {
    for (const git::ConfigEntry& entry : entries) {
      const git::ConfigKey key(entry.key);
      const bool steers = key.section == "remote" || (key.section == "branch" && key.name.ends_with("remote"));
      const bool inert = is_inert(entry) && (!steers || role != ConfigRole::addition);
      if (!inert && key.section == "branch" && key.subsection && !steers) {
        of_branches.emplace(key.name, entry.value);
      } else if (!inert) {
        active.push_back(entry);
      }
      if (entry.key == "core.bare") bare = git::parse_boolean(entry.value);
      if (entry.key == "core.worktree") worktrees.push_back(entry.value.value_or(""));
      if (key.section != "remote" || !key.subsection) continue;
      Remote& remote = remotes[std::string(*key.subsection)];
      if (key.name == "url" || key.name == "pushurl") remote.urls.push_back(entry);
      if (key.name == "mirror") remote.mirror = git::parse_boolean(entry.value) != false;
      if (!inert) remote.has_active_entries = true;
    }
  }

  Entries active;  // Those that are not inert.
  // Editors keep keys of their own with a branch, and git renames, copies and deletes them with it.
  std::set<std::pair<std::string, std::optional<std::string>>> of_branches;
  std::map<std::string, Remote> remotes;
  std::vector<std::string> worktrees;
  std::optional<bool> bare;
};

// Values stay out of the messages, since they may hold credentials.
Objection vet_active(const Entries& before, const Entries& after) {
  const auto [old_entry, new_entry] = std::ranges::mismatch(before, after);
  if (old_entry == before.end() && new_entry == after.end()) return std::nullopt;
  const bool removed = new_entry == after.end() || std::find(old_entry, before.end(), *new_entry) != before.end();
  if (removed) return cat("it removes or moves ", old_entry->key, ", which is not known to be harmless");
  return cat("it sets ", new_entry->key, " to a value that is not known to be harmless");
}

Objection vet_remotes(const Summary& before, const Summary& after, bool checkout) {
  const Remote absent;
  for (const auto& [name, now] : after.remotes) {
    const auto found = before.remotes.find(name);
    const Remote& was = found == before.remotes.end() ? absent : found->second;
    // Active entries, such as a proxy or a promisor, were meant for the URL that they came with.
    const bool comes_or_goes = (was.urls.empty() || now.urls.empty()) && !was.has_active_entries;
    if (now.urls != was.urls && !comes_or_goes) return cat("it changes the URL of the remote ", name);
    // A plain `git push` to a mirror overwrites and deletes its branches.
    const bool new_mirror = now.mirror && (!was.mirror || (before.bare == true && after.bare != true));
    if (new_mirror && (checkout || after.bare != true)) return cat("it makes the remote ", name, " a mirror");
  }
  return std::nullopt;
}

Objection vet(const Summary& before, const Summary& after, const WorktreeJudge& may_be_worktree, bool checkout) {
  if (auto objection = vet_active(before.active, after.active)) return objection;
  for (const auto& entry : after.of_branches) {
    if (!before.of_branches.contains(entry))
      return cat("it sets a branch's ", entry.first, ", which is not known to be harmless");
  }
  if (auto objection = vet_remotes(before, after, checkout)) return objection;
  // Removing the entry counts too, or a second change could then set it.
  if ((before.bare == false && after.bare != false) || (checkout && before.bare != true && after.bare == true)) {
    return "it changes core.bare in a repository that is not bare";
  }
  if (after.worktrees != before.worktrees && !std::ranges::all_of(after.worktrees, std::cref(may_be_worktree))) {
    return "it points core.worktree at another directory";
  }
  // Any directory with a pointer to this one would then be its checkout, and supply what it names.
  const auto names_files = [](const git::ConfigEntry& entry) {
    return std::ranges::any_of(files_named_by(entry, "/"), [](const NamedFile& file) {
      return file.unasked && file.kind >= NamedFile::Kind::script && !file.path.starts_with('/');
    });
  };
  if (after.worktrees.empty() && !before.worktrees.empty() && !checkout &&
      std::ranges::any_of(before.active, names_files)) {
    return "it removes core.worktree from a config that names files in the checkout";
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> vet_config_change(std::string_view before, std::string_view after,
                                             const WorktreeJudge& may_be_worktree, ConfigRole role) {
  if (before == after) return std::nullopt;
  // The user's git may be of either kind.
  for (const auto blanks : {git::InnerBlanks::become_spaces, git::InnerBlanks::are_kept}) {
    const auto old_entries = git::parse_config(before, blanks);
    if (!old_entries) return cat("the present config cannot be read: ", old_entries.error().message);
    const auto new_entries = git::parse_config(after, blanks);
    if (!new_entries) return new_entries.error().message;
    if (auto objection = vet({*old_entries, role}, {*new_entries, role}, may_be_worktree, role != ConfigRole::any))
      return objection;
  }
  return std::nullopt;
}

}  // namespace beneath
