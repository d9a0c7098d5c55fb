// When steps begin and end, and what they have left behind.

#include "sandbox-helper/journal/journal.hpp"

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/kernel/lease.hpp"
#include "sandbox-helper/journal/saving.hpp"

namespace beneath::journal {
namespace {

using namespace std::chrono_literals;
using Kind = Record::Kind;

constexpr auto kQuietTime = 5s;
// A file is stamped soon after the command has done with it, so that the user's next edit is not taken for its own.
constexpr auto kStampInterval = 250ms;
constexpr std::size_t kStampsAtOnce = 256;
constexpr std::size_t kMostUnstamped = 16384;
constexpr std::size_t kMostKnown = 32768;
constexpr std::size_t kMostOpened = 64;
constexpr std::size_t kMostHeldOpen = 256;
constexpr std::size_t kMostReported = 64;

bool is_being_written(Viewer& viewer, const std::string& path) {
  return writers_of(viewer.open(path, O_RDONLY).get()) != Writers::none;
}

// Takes out `top` and all that is below it, and returns them as they would be named at `to`.
auto take_tree(std::map<std::string, Clock::time_point, std::less<>>& paths, const std::string& top,
               const std::string& to) {
  std::map<std::string, Clock::time_point, std::less<>> taken;
  paths.erase(top);
  for (auto at = paths.lower_bound(top + '/'); at != paths.end() && is_within(top, at->first); at = paths.erase(at)) {
    taken.emplace(to + at->first.substr(top.size()), at->second);
  }
  taken[to] = Clock::now();
  return taken;
}

}  // namespace

bool Journal::covers(std::string_view path) const {
  const Place* place = context_.places.writable_around(path);
  return place != nullptr && place->is_recorded;
}

Result<> Journal::begin_step(Header header) {
  header.started = wall_time();
  header.command = command_;
  header.unprotect = context_.spec.names.unprotect;
  for (const Place& place : context_.places.list) {
    if (place.is_recorded && place.path != context_.spec.root()) header.places.push_back(place.path);
  }
  const int store = context_.places.undo_store.get();
  if (!head_) head_.emplace(store);
  stamp_held_open();
  auto log = TRY(StepLog::begin(store, *head_, is_undo_ ? Room::kNoLimit : context_.spec.undo.limit, header));
  step_.emplace(std::move(log), IgnoredPaths(context_.spec.root()), head_->get(Head::Field::cuts), Clock::now());
  schedule();
  return {};
}

Result<> Journal::begin_undo(const Orders& orders) {
  const std::lock_guard lock(mutex_);
  is_undo_ = true;
  whole_ = false;
  TRY(begin_step({.undoes = orders.undoes, .only_some_paths = orders.only_some_paths}));
  step_->changed = step_->destroys = true;
  return {};
}

StepLog* Journal::enter() {
  if (step_ && under_way_ == 0 && !is_undo_ && head_->get(Head::Field::cuts) != step_->cuts) close_step(true);
  if (step_ && under_way_ == 0 && step_->unstamped.size() > kMostUnstamped) {
    stamp(Clock::now(), kMostUnstamped / 2, true);
  }
  ++under_way_;
  if (const Result<> begun = step_ ? Result<>() : begin_step({}); !begun) no_step_ = begun.error().message;
  return step_ ? step_->log.get() : nullptr;
}

const Journal::Known* Journal::find(std::uint64_t inode) const {
  for (const auto& generation : step_->known) {
    if (const auto found = generation.find(inode); found != generation.end()) return &found->second;
  }
  return nullptr;
}

void Journal::remember(std::uint64_t inode, Known known) {
  auto& [recent, older] = step_->known;
  if (recent.size() >= kMostKnown) older = std::exchange(recent, {});
  recent[inode] = std::move(known);
}

void Journal::note_unsaved(const std::string& path, const std::string& why, std::uint32_t count) {
  if (report_.unsaved == 0) {
    report_.first_unsaved = path;
    report_.why_unsaved = why;
  }
  report_.unsaved += count;
}

void Journal::note_effect(const Record& record, const Change& change) {
  Step& step = *step_;
  step.last_change = Clock::now();
  const State& state = record.state;
  held_open_.erase(record.path);
  if (record.kind == Kind::moved || record.kind == Kind::exchanged) {
    const Known* known = find(state.inode);
    step.changed |= known == nullptr || !known->own || record.kind == Kind::exchanged;
    auto there = take_tree(step.unstamped, record.path, record.other);
    if (record.kind == Kind::exchanged) step.unstamped.merge(take_tree(step.unstamped, record.other, record.path));
    return step.unstamped.merge(there);
  }
  const bool removes = record.kind == Kind::removed;
  removes ? void(step.unstamped.erase(record.path)) : void(step.unstamped[record.path] = step.last_change);
  if (record.kind == Kind::made) ++step.names_made;
  if (state.inode == 0) {
    if (removes) --step.names_made;
    return;
  }
  step.destroys |= record.kind != Kind::adjusted;
  if (change.only_opens_ && step.opened.size() < kMostOpened &&
      (record.kind == Kind::adjusted || !state.content.empty())) {
    step.opened.push_back(record);
  } else {
    step.changed = true;
  }
  if (const auto content = change.contents_.find(state.inode); content != change.contents_.end()) {
    if (state.content.empty()) note_unsaved(record.path, content->second.why_not);
  }
  // Where births are not timed, the number of a file that is gone would pass for its successor's.
  if (removes && state.links <= 1) {
    for (auto& generation : step.known) generation.erase(state.inode);
  } else if (record.kind != Kind::adjusted || find(state.inode) == nullptr) {
    remember(state.inode, {.content = state.content, .rewritten = record.kind == Kind::rewritten});
  }
}

// Returns whether there are more to do.
bool Journal::stamp(Clock::time_point touched_before, std::size_t most, bool may_be_open) {
  ++epoch_;
  Viewer viewer;
  std::vector<Record> stamps;
  auto& paths = step_->unstamped;
  auto at = paths.begin();
  for (; at != paths.end() && most > 0;) {
    if (at->second >= touched_before) {
      ++at;
      continue;
    }
    --most;
    const auto status = viewer.status(at->first);
    if (status && may_be_open && S_ISREG(status->stx_mode) && is_being_written(viewer, at->first) &&
        paths.size() < 2 * kMostUnstamped) {
      (at++)->second = Clock::now();
      continue;
    }
    if (status) stamps.push_back({.kind = Kind::left, .path = at->first, .state = {stamp_of(*status)}});
    at = paths.erase(at);
  }
  (void)step_->log->write(stamps);
  return at != paths.end();
}

void Journal::stamp_held_open() {
  Viewer viewer;
  for (auto at = held_open_.begin(); at != held_open_.end();) {
    auto& [path, held] = *at;
    const bool is_open = is_being_written(viewer, path);
    const auto status = viewer.status(path);
    const bool is_there = status && inode_of(*status) == held.inode;
    if (is_there && std::exchange(held.stamp, stamp_of(*status)) != stamp_of(*status)) {
      std::string bytes;
      append_record(bytes, {.kind = Kind::left, .path = path, .state = {held.stamp}});
      (void)write_all(open_log(context_.places.undo_store.get(), held.step, O_WRONLY | O_APPEND).get(), bytes);
    }
    at = is_there && is_open ? std::next(at) : held_open_.erase(at);
  }
}

bool Journal::has_changed_anything() const {
  constexpr std::uint64_t kQuickToCompare = 8 << 20;
  Viewer viewer;
  const auto differs = [&](const Record& record) {
    const State& before = record.state;
    const auto status = viewer.status(record.path);
    if (!status || status->stx_mode != before.stamp.mode || before.stamp.size > kQuickToCompare) return true;
    const Fd file = viewer.open_to_describe(record.path, status->stx_mode);
    const State now = describe(file.get(), *status);
    if (now.attributes != before.attributes || now.flags != before.flags || now.group != before.group) return true;
    return !before.content.empty() &&
           !have_same_bytes(file.get(),
                            open_at(step_->log->directory(), before.content, O_RDONLY).value_or(Fd()).get());
  };
  return step_->changed || step_->names_made != 0 || std::ranges::any_of(step_->opened, differs);
}

void Journal::close_step(bool may_be_open) {
  end_asked_ = false;
  if (!step_) return;
  StepLog& log = *step_->log;
  stamp(Clock::time_point::max(), SIZE_MAX, may_be_open);
  Viewer viewer;
  for (const auto& [path, touched] : step_->unstamped) {
    const auto status = held_open_.size() < kMostHeldOpen ? viewer.status(path) : std::nullopt;
    if (status) held_open_[path] = {log.id(), inode_of(*status), stamp_of(*status)};
  }
  const bool may_yet_change = !step_->unstamped.empty();
  stamp(Clock::time_point::max(), SIZE_MAX, false);
  if (const std::uint32_t dropped = log.room().own_dropped(); dropped > 0) {
    note_unsaved("", "files that git ignores made way for others", dropped);
  }
  if (!report_.steps.empty() && log.room().newest_dropped() >= report_.steps.front()) {
    note_unsaved("", "earlier steps of this run made way for later ones");
  }
  if (may_yet_change || has_changed_anything()) {
    log.end(whole_);
    if (step_->destroys && report_.steps.size() < kMostReported) report_.steps.push_back(log.id());
  } else {
    for (const Record& record : step_->opened) {
      if (!record.state.content.empty()) log.room().charge(-bytes_in(log.directory(), record.state.content));
    }
    log.discard(*head_);
  }
  step_.reset();
  schedule();
}

void Journal::schedule() {
  const bool idle = is_undo_ || (!step_ && held_open_.empty());
  tend_at_ = idle ? Clock::time_point::max() : Clock::now() + kStampInterval;
}

std::optional<Clock::time_point> Journal::tend_at() const {
  const Clock::time_point time = tend_at_;
  return time == Clock::time_point::max() ? std::nullopt : std::optional(time);
}

void Journal::tend() {
  const auto now = Clock::now();
  if (now < tend_at_.load()) return;
  // The thread that keeps the time waits for no other.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  tend_at_ = now + 5ms;
  if (!lock || under_way_ > 0) return;
  stamp_held_open();
  if (step_ && (now > step_->last_change + kQuietTime || head_->get(Head::Field::cuts) != step_->cuts))
    close_step(true);
  if (!step_ || step_->unstamped.empty() || !stamp(now - kStampInterval, kStampsAtOnce, true)) schedule();
}

void Journal::end_step() {
  const std::lock_guard lock(mutex_);
  end_asked_ = true;
  if (under_way_ == 0) close_step(false);
}

void Journal::finish(Outcome& outcome) {
  const std::lock_guard lock(mutex_);
  stamp_held_open();
  if (under_way_ == 0) close_step(false);
  outcome.journal = std::move(report_);
}

}  // namespace beneath::journal
