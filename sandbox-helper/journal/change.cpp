// What one mutation records and saves.

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/kernel/lease.hpp"
#include "sandbox-helper/journal/journal.hpp"
#include "sandbox-helper/journal/saving.hpp"

namespace beneath::journal {
namespace {

using namespace broker;
using Kind = Record::Kind;

// What may be copied while other calls wait.
constexpr std::int64_t kQuickBytes = 512 << 10;
constexpr std::uint64_t kLargeBytes = 1 << 20;

Entry entry_at(int parent, const std::string& path, const std::optional<Status>& status) {
  return {{Fd(::fcntl(parent, F_DUPFD_CLOEXEC, 0)), std::string(last_component(path)), false, path}, status};
}

Entry duplicate(const Entry& entry) {
  Entry copy = entry_at(entry.parent.get(), entry.path, entry.file);
  if (entry.object) copy.object.reset(::fcntl(entry.object.get(), F_DUPFD_CLOEXEC, 0));
  return copy;
}

}  // namespace

Journal::Change::~Change() {
  if (!entered_) return;
  for (const auto& [inode, content] : contents_) drop(content);
  const std::lock_guard lock(journal_.mutex_);
  if (--journal_.under_way_ == 0 && journal_.end_asked_) journal_.close_step(true);
}

void Journal::Change::drop(const Content& content) {
  if (!content.name.empty() && ::unlinkat(log_->directory(), content.name.c_str(), 0) == 0)
    log_->room().charge(-content.bytes);
}

// Nothing if it would take long, unless there is an `is_wanted` to ask meanwhile.
std::optional<Journal::Change::Content> Journal::Change::save(const Slow& what, int file,
                                                              const std::function<bool()>& is_wanted) {
  const Status& status = *what.entry.file;
  // Whoever has it open or knows another name could change the original, and would see that it is not gone.
  const bool is_alone = what.may_keep_original && status.stx_nlink == 1 && writers_of(file, true) == Writers::none;
  Content content{.bytes = static_cast<std::int64_t>(status.stx_blocks) * S_BLKSIZE};
  const bool is_slow = !is_wanted && copied_ + static_cast<std::int64_t>(status.stx_size) > kQuickBytes;
  if (is_slow && !is_alone) return std::nullopt;
  Room& room = log_->room();
  Result<> saved = room.take(content.bytes, what.expendable, static_cast<bool>(is_wanted));
  if (!saved && !is_wanted && room.could_drop_for(content.bytes, what.expendable)) return std::nullopt;
  if (!saved) return Content{.why_not = saved.error().message};
  content.name = log_->name_content(what.expendable);
  content.is_original =
      is_alone && keep_original(journal_.context_.places, what.entry, log_->directory(), content.name);
  if (content.is_original) return content;
  if (!is_slow) {
    copied_ += static_cast<std::int64_t>(status.stx_size);
    saved = keep_copy(file, log_->directory(), content.name, is_wanted);
    if (saved) return content;
  }
  room.charge(-content.bytes);
  return is_slow ? std::nullopt : std::optional(Content{.why_not = saved.error().message});
}

void Journal::Change::prepare(const std::function<bool()>& is_wanted) {
  prepared_ = true;
  for (Slow& what : std::exchange(slow_, {})) {
    if (!what.entry.parent && !what.entry.object) {
      static_cast<Location&>(what.entry) = locate_true_name(journal_.context_.places, what.entry.path);
    }
    const Opened opened = open_and_describe(what.entry);
    const auto status = status_of(opened.file.get());
    if (!status || id_of(*status) != id_of(*what.entry.file) || contents_.contains(opened.state.inode)) continue;
    if (!is_wanted()) return;
    Content content = *save(what, opened.file.get(), is_wanted);
    // A second name must not be seen by a change that comes between. The room for it has been made.
    content.is_original ? drop(content) : void(contents_.emplace(opened.state.inode, std::move(content)));
  }
}

void Journal::Change::add(Kind kind, const Entry& entry, const std::string& path, bool may_keep_original) {
  if (!journal_.covers(path)) return;
  const bool is_new = kind == Kind::made;
  const std::uint64_t inode = is_new ? 0 : inode_of(*entry.file);
  std::unique_lock lock(journal_.mutex_);
  if (!std::exchange(entered_, true)) log_ = journal_.enter();
  if (log_ == nullptr) return void(records_.push_back({kind, 0, path}));
  Step& step = *journal_.step_;
  const Known* known = is_new ? nullptr : journal_.find(inode);
  const bool own = known != nullptr && known->own;
  const std::string saved_as = known != nullptr ? known->content : "";
  const bool too_late = known != nullptr && known->rewritten;
  if (const auto touched = step.unstamped.find(path); touched != step.unstamped.end()) {
    touched->second = step.last_change = Clock::now();
    if (kind != Kind::removed && (own || (kind == Kind::rewritten && too_late))) return;
  }
  const auto ignored = step.ignored.judge(path, entry.is(S_IFDIR));
  lock.unlock();

  Record& record = records_.emplace_back(kind, 0, path, "", ignored != IgnoredPaths::Verdict::no);
  if (is_new) return;
  record.state.stamp = stamp_of(*entry.file);
  if (own) return;
  const Opened opened = open_and_describe(entry);
  record.state = opened.state;
  record.state.was_protected = journal_.is_protected_(path);
  if (kind == Kind::adjusted || !entry.is(S_IFREG)) return;
  record.state.content = saved_as;
  if (!saved_as.empty() || too_late) return;
  if (!contents_.contains(inode)) {
    const bool expendable =
        ignored == IgnoredPaths::Verdict::with_its_directory || (record.ignored && entry.file->stx_size >= kLargeBytes);
    Slow what{{{{}, entry.name, false, entry.path}, entry.file}, expendable, may_keep_original};
    auto content = save(what, opened.file.get(), prepared_ ? [] { return true; } : std::function<bool()>());
    if (!content) {
      // The files of a tree are too many to hold open.
      if (slow_.empty()) what.entry = duplicate(entry);
      return slow_.push_back(std::move(what));
    }
    contents_.emplace(inode, std::move(*content));
  }
  record.state.content = contents_[inode].name;
  record.state.is_original = contents_[inode].is_original;
}

// For a tree that leaves the places which are recorded, or enters them at `path`.
void Journal::Change::gather_tree(Kind kind, const Entry& entry, const std::string& path) {
  if (kind == Kind::made) add(kind, entry, path);
  const Fd directory = entry.is(S_IFDIR)
                           ? open_at(entry.parent.get(), entry.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW).value_or(Fd())
                           : Fd();
  for (const DirEntry& child : list_directory(directory.get()).value_or(std::vector<DirEntry>{})) {
    const Entry below =
        entry_at(directory.get(), join_path(entry.path, child.name), status_of(directory.get(), child.name.c_str()));
    if (below.file) gather_tree(kind, below, join_path(path, child.name));
  }
  if (kind == Kind::removed) add(kind, entry, path);
}

void Journal::Change::gather_move(const Site& site, bool exchange) {
  const auto& [to, from] = site;
  if (to.file && !exchange) add(Kind::removed, to, to.path, true);
  if (!journal_.covers(from.path)) {
    if (exchange) gather_tree(Kind::removed, to, to.path);
    return gather_tree(Kind::made, from, to.path);
  }
  if (!journal_.covers(to.path)) {
    gather_tree(Kind::removed, from, from.path);
    return exchange ? gather_tree(Kind::made, to, from.path) : void();
  }
  add(Kind::made, from, to.path);
  Record& move = records_.back();
  move.kind = exchange ? Kind::exchanged : Kind::moved;
  move.other = std::exchange(move.path, from.path);
  move.state = {stamp_of(*from.file), inode_of(*from.file)};
}

void Journal::Change::gather(const Mutation& mutation, const Site& site, const std::vector<std::string>& names) {
  const Entry& entry = site.at;
  if (const auto* rename = mutation.as<Rename>()) {
    const bool does_nothing =
        entry.file && (rename->flags == RENAME_NOREPLACE || id_of(*entry.file) == id_of(*site.from.file));
    if (does_nothing || (!journal_.covers(entry.path) && !journal_.covers(site.from.path))) return;
    return gather_move(site, rename->flags == RENAME_EXCHANGE);
  }
  if (mutation.is<Remove, Install>() && entry.file) add(Kind::removed, entry, entry.path, true);
  if (mutation.is<Install>() || creates_name(mutation, entry)) {
    if (!journal_.covers(entry.path) || (!mutation.is<Install>() && entry.status())) return;
    makes_own_file_ = !mutation.is<MakeLink>() || site.from.file->stx_nlink == 0;
    add(Kind::made, entry, entry.path);
    // A later change by the new name reaches the old one too, which may be out of sight by then.
    if (mutation.is<MakeLink>() && site.from.parent) add(Kind::adjusted, site.from, site.from.path);
    return;
  }
  if (!alters_file(mutation, entry)) return;
  only_opens_ = mutation.is<Open>();
  const Kind kind = mutation.is<Open, Truncate>() && entry.is(S_IFREG) ? Kind::rewritten : Kind::adjusted;
  if (names.empty() && (entry.parent || entry.unsearchable)) add(kind, entry, entry.path);
  for (const std::string& name : names) add(kind, entry, name);
}

bool Journal::Change::record(const Mutation& mutation, const Site& site, const std::vector<std::string>& names) {
  records_.clear();
  subject_ = &site.at;
  if (mutation.is<SetTimes>() && journal_.covers(site.at.path)) {
    // Times are not a change, but the stamp of a file that the step has changed must follow them.
    const std::lock_guard lock(journal_.mutex_);
    if (journal_.step_ && journal_.find(inode_of(*site.at.file)) != nullptr)
      journal_.step_->unstamped[site.at.path] = Clock::now();
  }
  gather(mutation, site, names);
  if (!slow_.empty()) return false;
  if (records_.empty() || log_ == nullptr) return true;
  const std::lock_guard lock(journal_.mutex_);
  ++journal_.step_->serial;
  for (Record& record : records_) record.serial = journal_.step_->serial;
  if (const Result<> written = log_->write(records_); !written) {
    journal_.no_step_ = written.error().message;
    for (Record& record : records_) record.serial = 0;
  }
  return true;
}

void Journal::Change::conclude(bool succeeded) {
  if (records_.empty()) return;
  const std::vector<Record> records = std::exchange(records_, {});
  const auto made = succeeded && makes_own_file_ ? subject_->status() : std::nullopt;
  const Record& first = records.front();
  // What these say stays true if the change fails.
  const bool stands = succeeded || first.kind == Kind::rewritten || first.kind == Kind::adjusted;
  const std::lock_guard lock(journal_.mutex_);
  if (first.serial == 0) {
    if (succeeded) journal_.note_unsaved(first.path, journal_.no_step_);
  } else if (stands) {
    only_opens_ |= !succeeded;
    for (const Record& record : records) journal_.note_effect(record, *this);
    if (made) journal_.remember(inode_of(*made), {.own = true});
    for (const Record& record : records) contents_.erase(record.state.inode);
  } else {
    const Record cancellation{Kind::cancelled, first.serial};
    (void)log_->write({&cancellation, 1});
  }
  // Now, while the file's lock is held.
  std::erase_if(contents_, [&](const auto& entry) { return entry.second.is_original && (drop(entry.second), true); });
}

}  // namespace beneath::journal
