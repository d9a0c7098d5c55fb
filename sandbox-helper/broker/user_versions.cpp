#include "sandbox-helper/broker/user_versions.hpp"

#include "common/base/links.hpp"
#include "common/base/path.hpp"
#include "common/protect/provenance.hpp"

namespace beneath::broker {
namespace {

constexpr std::chrono::seconds kRest{1};

// The table may have been built anew since the path was judged, without the checkout that it lies in.
std::string tracked_name_of(const NameGuard::Names& names, const std::string& path) {
  names->scanner().look_along(parent_of(path));
  return std::string(tracked_name(names->table(), path).value_or(""));
}

}  // namespace

UserVersions::UserVersions(NameGuard& guard, Locks& locks, const Alarm& alarm)
    : guard_(guard),
      locks_(locks),
      alarm_(alarm),
      repository_(repository_of(guard.context().spec.names)),
      folded_repository_(git::fold_case(repository_)),
      ledger_(guard.context().ledger.get()) {}

std::optional<bool> UserVersions::had(const std::string& path, const Version* version) {
  const std::string name = tracked_name_of(guard_.names(), path);
  const std::lock_guard lock(mutex_);
  if (!ledger_.catch_up()) return false;
  const auto was_at = [&](const std::string& place) {
    const auto now = Version::read(AT_FDCWD, place);
    return ledger_.was_on_disk(place, version) ||
           (now && (version == nullptr || (now->mode == version->mode && now->content == version->content)));
  };
  if (was_at(path)) return true;
  if (name.empty()) return false;
  // Another checkout may have what the root has under that name.
  const std::string twin = join_path(guard_.context().spec.root(), name);
  const bool is_plain = twin != path && trace_links(twin).links.empty();
  if (is_plain && was_always_guarded(guard_.names()->scanner(), twin) && was_at(twin)) return true;
  return in_history(name, version);
}

std::optional<bool> UserVersions::is_tracked(const std::string& path) {
  const std::string name = tracked_name_of(guard_.names(), path);
  const std::lock_guard lock(mutex_);
  return name.empty() ? false : in_history(name, nullptr);
}

std::optional<bool> UserVersions::in_history(const std::string& name, const Version* version) {
  if (!begin_locked()) return false;
  return histories_.try_emplace(name, repository_, name).first->second.has(ledger_, version);
}

Result<> UserVersions::note(const std::string& path, const Version& version) {
  if (!was_always_guarded(guard_.names()->scanner(), path)) return {};
  const std::lock_guard lock(mutex_);
  TRY(ledger_.catch_up());
  return ledger_.note_on_disk(path, version);
}

Result<> UserVersions::change_targets(const std::string& config, const PushTargets& before, const PushTargets& after) {
  const std::lock_guard lock(mutex_);
  TRY(ledger_.catch_up());
  if (auto why = ledger_.forbids_targets(config, before, after)) return fail(Code::protected_path, std::move(*why));
  return ledger_.note_targets(config, before, after);
}

bool UserVersions::lacks_turn(const Mutation& mutation, const Site& site) {
  bool concerned = false;
  for (const Entry* entry : {&site.at, &site.from}) {
    // A file that is reached by a name that it has lost may have any other.
    const bool anywhere =
        !entry->parent && entry->is(S_IFREG) && entry->file->stx_nlink > 0 && !mutation.is<SetTimes>();
    const std::string path = git::fold_case(entry->path);
    if (!anywhere && !is_within(folded_repository_, path)) continue;
    concerned = true;
    if (anywhere || last_component(path) == "index" || last_component(path).starts_with("sharedindex.")) {
      index_changed_ = true;
    }
  }
  if (concerned) last_change_ = Clock::now();
  return concerned && !in_turn_;
}

Result<> UserVersions::begin() {
  const std::lock_guard lock(mutex_);
  return begin_locked();
}

Result<> UserVersions::begin_locked() {
  last_change_ = Clock::now();
  if (in_turn_) return {};
  if (!turn_) {
    const Table table = guard_.names()->table();
    turn_ = TRY(begin_turn(ledger_, table, repository_));
  }
  in_turn_ = true;
  alarm_.ring();
  return {};
}

void UserVersions::tend() {
  if (!in_turn_ || Clock::now() < last_change_.load() + kRest) return;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  Locks::Held held(locks_);
  if (!lock || !held.take_tree("/")) return;
  in_turn_ = false;
  held.release();
  end(false);
}

void UserVersions::finish() {
  const std::lock_guard lock(mutex_);
  if (turn_) end(true);
}

// A turn that cannot be ended stays open, and the next job tries again.
void UserVersions::end(bool writers_gone) {
  const Table table = guard_.names()->table();
  const bool with_index = index_changed_.exchange(false);
  if (end_turn(ledger_, table, repository_, *turn_, with_index, writers_gone).value_or(false)) {
    turn_.reset();
  } else if (with_index) {
    index_changed_ = true;
  }
}

}  // namespace beneath::broker
