#include "sandbox-helper/broker/name_guard.hpp"

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/protect/provenance.hpp"

namespace beneath::broker {
namespace {

using namespace std::chrono_literals;
using Kind = Ruling::Kind;

Ruling refusal(const Entry& entry, std::string_view rule) { return {Kind::refuse, entry.path, std::string(rule)}; }

// For a change that leaves nothing to look at.
Ruling outright(const Entry& entry, const Verdict& verdict) {
  return verdict.allowed() ? Ruling{} : refusal(entry, verdict.rule);
}

Ruling by_content(const Entry& entry, const Verdict& verdict) {
  if (verdict.allowed() || verdict.need == Need::never) return outright(entry, verdict);
  return {Kind::vet, entry.path, std::string(verdict.rule), verdict.need};
}

bool is_versioned(Need need) { return need == Need::users_version || need == Need::included_config; }

Ruling judge_mkdir(ProtectedNames& names, const Entry& entry) {
  Ruling ruling = outright(entry, names.judge(entry.path, Change::make_directory));
  if (ruling.kind != Kind::allow || git::fold_case(entry.name) != ".git") return ruling;
  if (tree_of(names.table(), entry.path).empty() || is_unprotected(names.table(), entry.path)) return ruling;
  const auto rule = names.forbids_checkout(parent_of(entry.path), entry.path);
  return rule ? refusal(entry, *rule) : Ruling{.trees = {std::string(parent_of(entry.path))}};
}

Ruling judge_symlink(ProtectedNames& names, const MakeSymlink& link, const Entry& entry) {
  // git init makes this link to learn whether links work.
  const bool is_git_probe = link.target == "testing" && entry.name.size() == 7 && entry.name.starts_with('t');
  return by_content(entry, names.judge(entry.path, is_git_probe ? Change::make_probe_link : Change::make_link));
}

Ruling judge_removal(ProtectedNames& names, const Entry& entry) {
  const Verdict verdict = names.judge(entry.path, entry.is(S_IFDIR) ? Change::remove_directory : Change::remove);
  if (verdict.need == Need::never || !(entry.is(S_IFREG) || entry.is(S_IFLNK))) return outright(entry, verdict);
  if (verdict.allowed() && !is_versioned(names.judge(entry.path, Change::write).need)) return {};
  return {.kind = Kind::vet, .path = entry.path, .rule = std::string(verdict.rule), .to_remove = verdict.need};
}

Ruling judge_mode(ProtectedNames& names, mode_t mode, const Entry& entry) {
  const Verdict verdict = names.judge(entry.path, Change::metadata);
  const mode_t changed = (entry.file->stx_mode ^ mode) & 07777;
  if (verdict.allowed() || changed == 0) return {};
  if (entry.is(S_IFDIR)) {
    // The owner can always open a directory again, and with the mode that it usually has.
    const bool reopens = (changed & S_IRWXU) != 0 && (changed & ~(mode & 0755)) == 0;
    // `git init --shared` opens its directories to the group.
    const bool shares = (changed & S_IRWXU) == 0 && (changed & mode & S_IWOTH) == 0;
    return reopens || shares ? Ruling{} : refusal(entry, verdict.rule);
  }
  // git init flips this bit of its config to learn whether modes work.
  if (changed == S_IXUSR && names.judge(entry.path, Change::write).need == Need::inert_config) return {};
  return entry.is(S_IFREG) && entry.parent ? by_content(entry, verdict) : outright(entry, verdict);
}

Ruling judge_link(ProtectedNames& names, const Site& site) {
  const auto& [to, from] = site;
  if ((from.parent || from.unsearchable) && !from.is(S_IFDIR)) {
    if (auto rule = names.forbids(from.path, Change::write)) return refusal(from, *rule);
  }
  const Verdict verdict = names.judge(to.path, from.is(S_IFLNK) ? Change::make_link : Change::write);
  return from.is(S_IFREG) ? by_content(to, verdict) : outright(to, verdict);
}

Ruling judge_move(ProtectedNames& names, const Entry& from, const Entry& to) {
  const bool directory = from.is(S_IFDIR);
  const auto rule = names.forbids_move(from.path, to.path, from.file->stx_mode & S_IFMT);
  // A path is judged by the checkouts that it leads through, and any directory may hold one.
  const bool is_git_dir = git::fold_case(to.name) == ".git";
  if (!rule && directory) return {.trees = {from.path, is_git_dir ? std::string(parent_of(to.path)) : to.path}};
  if (!rule) return {};
  if (rule == kRecordRule || names.forbids(from.path, directory ? Change::remove_directory : Change::remove))
    return refusal(from, *rule);
  if (directory && names.must_be_copied(from.path, to.path) && !names.forbids(to.path, Change::make_directory)) {
    return {Kind::copy_instead};
  }
  return refusal(to, *rule);
}

Ruling judge_rename(ProtectedNames& names, const Rename& rename, const Site& site) {
  const auto& [to, from] = site;
  const bool exchange = rename.flags == RENAME_EXCHANGE;
  if (from.is(S_IFREG) && !exchange && from.path != to.path) {
    Ruling leaving = judge_removal(names, from);
    Ruling arriving = by_content(to, names.judge(to.path, Change::write));
    if (leaving.kind == Kind::refuse || arriving.kind == Kind::allow) return leaving;
    arriving.to_remove = leaving.to_remove;
    return arriving;
  }
  Ruling there = judge_move(names, from, to);
  if (!exchange || there.kind != Kind::allow) return there;
  Ruling back = judge_move(names, to, from);
  back.trees.insert(back.trees.end(), there.trees.begin(), there.trees.end());
  return back;
}

Ruling judge_change(ProtectedNames& names, const Mutation& mutation, const Site& site) {
  const Entry& entry = site.at;
  if (mutation.is<MakeDirectory>()) return judge_mkdir(names, entry);
  if (const auto* link = mutation.as<MakeSymlink>()) return judge_symlink(names, *link, entry);
  if (mutation.only_makes_name()) return outright(entry, names.judge(entry.path, Change::write));
  if (mutation.is<MakeLink>()) return judge_link(names, site);
  if (const auto* rename = mutation.as<Rename>()) return judge_rename(names, *rename, site);
  if (mutation.is<Remove>()) return judge_removal(names, entry);

  const bool has_name = entry.parent || entry.unsearchable;
  if (!has_name || (!alters_file(mutation, entry) && !creates_name(mutation, entry))) return {};
  if (const auto* change = mutation.as<SetMode>()) return judge_mode(names, change->mode, entry);
  const Verdict verdict = names.judge(entry.path, mutation.is<Open, Truncate>() ? Change::write : Change::metadata);
  const auto* open = mutation.as<Open>();
  // Git replaces a config whole, and nothing that is appended makes a version that was there before.
  const bool adds = open != nullptr && entry.file && (open->has(O_APPEND) || verdict.need == Need::inert_config);
  return open != nullptr && entry.parent && !adds ? by_content(entry, verdict) : outright(entry, verdict);
}

std::chrono::nanoseconds processor_time() {
  timespec now{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

// So that looking for the user's changes takes a small part of the time.
Clock::duration freshness_after(Clock::duration cost) { return std::clamp<Clock::duration>(30 * cost, 1ms, 100ms); }

}  // namespace

std::string tree_concerned(const Table& table, const std::string& path, Need need) {
  const std::string_view directory = parent_of(path);
  if (need == Need::git_pointer || need == Need::common_pointer) return std::string(directory);
  if (need != Need::inert_config || directory == table.common_dir || directory == table.git_dir) return path;
  // By core.worktree, a config makes a checkout of some directory.
  return last_component(directory) == ".git" ? std::string(parent_of(directory)) : "/";
}

NameGuard::Names NameGuard::names() {
  std::unique_lock lock(mutex_);
  // The helper has checked the globs, which are all that can fail.
  if (!names_) names_ = ProtectedNames::make(context_.spec.names, context_.places.other_trees()).value();
  refreshed_at_.reset();
  struct stat shared{};
  ::fstat(context_.lock_file.get(), &shared);
  const bool outdated = shared.st_mtim.tv_sec != generation_.tv_sec || shared.st_mtim.tv_nsec != generation_.tv_nsec;
  if (const auto now = Clock::now(); outdated || now >= fresh_until_) {
    generation_ = shared.st_mtim;
    const auto start = processor_time();
    names_->refresh();
    refreshed_at_ = start;
    fresh_until_ = now + freshness_after(processor_time() - start);
  }
  return {std::move(lock), *names_};
}

// The lock file's time stands for a counter, since setting it needs no space on the disk.
void NameGuard::outdate_table() const {
  const auto unique = Clock::now().time_since_epoch().count();
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {unique % 2'000'000'011, unique % 1'000'000'000}}};
  ::futimens(context_.lock_file.get(), times.data());
}

Ruling NameGuard::judge(const Mutation& mutation, const Site& site) {
  const Names locked = names();
  Ruling ruling = judge_change(locked.rules, mutation, site);
  // The first look along a path after a refresh is part of its cost.
  if (const auto start = std::exchange(refreshed_at_, std::nullopt)) {
    fresh_until_ = Clock::now() + freshness_after(processor_time() - *start);
  }
  if (ruling.kind == Kind::vet) {
    // A link is judged by what it leads to, anywhere.
    ruling.trees.push_back(mutation.is<MakeSymlink>() ? "/"
                                                      : tree_concerned(locked->table(), site.at.path, ruling.to_put));
  }
  ruling.near_repositories = locked->scanner().take_near_repositories();
  ruling.outdates_table = !ruling.trees.empty();
  for (const Entry* entry : {&site.at, &site.from}) {
    if (!entry->parent) continue;
    const std::string name = git::fold_case(entry->name);
    const bool shapes = name == "head" || name == "objects" || name == "refs" || name == "commondir";
    const bool completes = shapes && !locked->table().git_dirs.contains(parent_of(entry->path));
    ruling.may_make_repository |= completes;
    ruling.outdates_table |= completes || locked->scanner().is_input(entry->path);
  }
  return ruling;
}

bool NameGuard::protects(const std::string& path) { return names()->forbids(path, Change::write).has_value(); }

bool NameGuard::vouches_for(const std::string& path) {
  const Names locked = names();
  return locked->forbids(path, Change::write) && was_always_guarded(locked->scanner(), path);
}

void NameGuard::note_done(const Mutation& mutation, const Site& site) {
  if (mutation.is<MakeDirectory>() && last_component(parent_of(site.at.path)) == "worktrees") {
    names()->scanner().disown_record(site.at.path);
  }
}

Failure NameGuard::refuse(const char* operation, const std::string& path, std::string rule) {
  log_.note(Denial::Kind::protected_name, operation, path, std::move(rule));
  return error(EACCES);
}

bool is_pruning_worktrees(const TrappedCall& call) {
  using namespace std::string_view_literals;
  const std::string words = read_file(AT_FDCWD, cat("/proc/", call.tid(), "/cmdline"), 1 << 16).value_or("");
  return words.find("\0worktree\0prune\0"sv) != std::string::npos;
}

}  // namespace beneath::broker
