#include "common/protect/history.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/bytes.hpp"
#include "common/git/index.hpp"
#include "common/git/refs.hpp"
#include "common/kernel/lease.hpp"
#include "common/protect/judge.hpp"
#include "common/protect/provenance.hpp"

namespace beneath {
namespace {

constexpr std::size_t kCommitsPerStep = 100;
// Far enough that no reset by hand gets past it. Beyond, a sandbox's commits are fenced off only by their descendants.
constexpr std::size_t kMaxAncestors = 1000;

// Reads a repository's files, and finds out whether a sandbox could change one with no further call that is seen.
struct Reader {
  bool writers_gone;
  bool at_rest = true;

  Result<std::string> operator()(const std::string& path) {
    const auto file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (!file) {
      const int cause = file.error().error_number;
      return cause == ENOENT || cause == ENOTDIR ? Result<std::string>("") : Failure(file.error());
    }
    struct stat status{};
    if (::fstat(file->get(), &status) != 0) return fail_errno(path);
    if (S_ISDIR(status.st_mode)) return "";
    if (!S_ISREG(status.st_mode)) return fail_errno(path, EINVAL);
    const Writers writers = writers_of(file->get());
    at_rest &= status.st_nlink <= 1 && (writers == Writers::none || (writers_gone && writers == Writers::unknown));
    return read_all(file->get(), git::TrackedPaths::kMaxBytes);
  }
};

// The user's next commit takes its content from the index, not from the disk.
Result<> add_staged(Ledger& ledger, const Table& table, const std::string& git_dir, Reader& read, Ledger::Ids& made) {
  const std::string index = TRY(read(git_dir + "/index"));
  if (index.empty()) return {};
  std::string top;
  bool top_matters = false;
  const auto visit = [&](std::string_view name, std::string_view raw_id) {
    if (const std::string_view first = name.substr(0, name.find('/')); first != top) {
      top = first;
      const std::string path = cat(table.root, '/', top);
      top_matters = may_hold_pins(table, path) || !judge_by_place(table, path, Change::write).allowed();
    }
    if (!name.empty() && !top_matters) return;
    const std::string path = normalize(cat(table.root, '/', name));
    const bool is_tree = name.empty() || name.ends_with('/');
    if (!name.empty() && judge_by_place(table, path, Change::write).allowed() &&
        !(is_tree && may_hold_pins(table, path)))
      return;
    const std::string id = git::to_hex(raw_id);
    if (ledger.knows(id) || !made.insert(id).second || is_tree || !is_within(table.root, path)) return;
    // The sandbox may only have staged the user's own edit.
    const auto version = Version::read(AT_FDCWD, path);
    if (version && was_always_guarded(table, path)) (void)ledger.note_on_disk(path, *version);
  };
  TRY(git::TrackedPaths::parse(index, [&](const std::string& name) { return read(join_path(git_dir, name)); }, visit));
  return {};
}

// Git's own conversion of a text file at checkout, undone.
std::optional<std::string> without_carriage_returns(std::string_view text) {
  std::string plain;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1)) {
    if (end == 0 || text[end - 1] != '\r') return std::nullopt;
    plain.append(text, 0, end - 1).push_back('\n');
  }
  return plain.append(text);
}

}  // namespace

std::string repository_of(const Protection& protection) {
  return protection.common_dir.empty() ? join_path(protection.root, ".git") : protection.common_dir;
}

Result<Ledger::Turn> begin_turn(Ledger& ledger, const Table& table, const std::string& repository) {
  TRY(ledger.catch_up());
  // While one cannot be ended, nothing new counts as the user's.
  for (const Ledger::Turn turn : ledger.abandoned_turns()) (void)end_turn(ledger, table, repository, turn, true, true);
  const Ledger::Era era = ledger.era();
  const auto tips = ledger.has_open_turns() ? Ledger::Ids{} : git::read_tips(repository, Reader{});
  if (tips) return ledger.begin_turn(*tips, era);
  return ledger.begin_turn({}, era);
}

Result<bool> end_turn(Ledger& ledger, const Table& table, const std::string& repository, Ledger::Turn turn,
                      bool with_index, bool writers_gone) {
  TRY(ledger.catch_up());
  Reader read{writers_gone};
  const Ledger::Ids tips = TRY(git::read_tips(repository, std::ref(read)));
  Ledger::Ids made;
  git::ObjectStore store(repository);
  std::deque<std::string> queue(tips.begin(), tips.end());
  for (std::size_t ancestors = 0; !queue.empty(); queue.pop_front()) {
    const std::string& id = queue.front();
    if (ledger.knows(id) || !made.insert(id).second || ancestors >= kMaxAncestors) continue;
    for (const std::string& parent : store.commit(id).value_or(git::Commit{}).parents) {
      if (parent.size() == id.size() && parent.find(' ') == std::string::npos) queue.push_back(parent);
      ancestors += tips.contains(id) ? 0 : 1;
    }
  }
  const auto git_dirs = TRY(git::git_dirs_of(repository));
  for (const std::string& git_dir : git_dirs) {
    if (with_index) TRY(add_staged(ledger, table, git_dir, read, made));
  }
  TRY(ledger.end_turn(read.at_rest ? std::optional(turn) : std::nullopt, made));
  return read.at_rest;
}

PathHistory::PathHistory(std::string repository, std::string_view name) : repository_(std::move(repository)) {
  for (const std::string_view part : split(name, '/')) parts_.emplace_back(part);
}

std::optional<bool> PathHistory::has(const Ledger& ledger, const Version* version) {
  // The newest first, since what is asked for is mostly at the tip of a branch.
  for (const auto& tips = ledger.users_tips(); tips_taken_ < tips.size(); ++tips_taken_) {
    reach(ledger, tips[tips_taken_].first, tips[tips_taken_].second, true);
  }
  if (holds(version)) return true;
  git::ObjectStore store(repository_);
  for (std::size_t step = 0; step < kCommitsPerStep; ++step) {
    if (queue_.empty() || visits_++ >= kMaxCommits) return false;
    const std::string id = std::move(queue_.front());
    queue_.pop_front();
    const std::size_t known = versions_.size();
    visit(ledger, store, id);
    if (versions_.size() > known && holds(version)) return true;
  }
  return std::nullopt;
}

bool PathHistory::holds(const Version* version) const {
  if (version == nullptr || versions_.empty()) return !versions_.empty();
  const auto is_known = [&](std::string_view content) {
    const git::TreeEntry wanted{version->mode, git::object_id("blob", content, versions_.front().id.size())};
    return std::ranges::find(versions_, wanted) != versions_.end();
  };
  const auto stored = version->mode == Version::kLink ? std::nullopt : without_carriage_returns(version->content);
  return is_known(version->content) || (stored && is_known(*stored));
}

void PathHistory::reach(const Ledger& ledger, const std::string& id, Ledger::Era era, bool first) {
  const auto known = reached_.find(id);
  if (ledger.made_by(era, id) || (known != reached_.end() && known->second <= era)) return;
  reached_[id] = era;
  queue_.insert(first ? queue_.begin() : queue_.end(), id);
}

void PathHistory::visit(const Ledger& ledger, git::ObjectStore& store, const std::string& id) {
  const Ledger::Era era = reached_.at(id);
  const auto commit = store.commit(id);
  if (!commit) return;
  for (const std::string& parent : commit->parents) reach(ledger, parent, era, false);
  const auto found = look_up(store, commit->tree, 0);
  if (!found || found->entry.mode == 0 || S_ISDIR(found->entry.mode)) return;
  if (std::ranges::find(versions_, found->entry) != versions_.end()) return;
  // A commit of the user's also holds what a sandbox has staged, or has committed before it. So once sandboxes have
  // been at work, it vouches only for what it brings in itself.
  const auto is_made = [&](const std::string& object) { return ledger.made_by(era, object); };
  const auto may_have_it = [&](const std::string& parent) {
    const auto before = look_up(store, store.commit(parent).value_or(git::Commit{}).tree, 0);
    return !before || before->entry.id == found->entry.id;
  };
  if (ledger.any_made_by(era) &&
      (std::ranges::any_of(found->way, is_made) || std::ranges::any_of(commit->parents, may_have_it))) {
    return;
  }
  versions_.push_back(found->entry);
}

std::optional<PathHistory::Found> PathHistory::look_up(git::ObjectStore& store, const std::string& tree,
                                                       std::size_t depth) {
  const auto entry = store.entry(tree, parts_.at(depth));
  if (!entry) return std::nullopt;
  if (depth + 1 == parts_.size()) return Found{*entry, {entry->id, tree}};
  if (!S_ISDIR(entry->mode)) return Found{};
  const std::pair key(entry->id, depth + 1);
  if (!subtrees_.contains(key)) subtrees_.emplace(key, look_up(store, entry->id, depth + 1));
  auto found = subtrees_.at(key);
  if (found) found->way.push_back(tree);
  return found;
}

}  // namespace beneath
