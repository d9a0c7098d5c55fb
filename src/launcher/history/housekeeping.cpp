#include "launcher/history/housekeeping.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <ctime>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/journal/store.hpp"
#include "common/protect/ledger.hpp"
#include "launcher/policy/places.hpp"
#include "launcher/session/store.hpp"

namespace beneath::history {
namespace {

constexpr std::time_t kDay = 24 * 60 * 60;
constexpr std::time_t kStepsLast = 14 * kDay;
constexpr off_t kMostPids = 1 << 23;

// The kernel names any one lock in a range, so both sides of it are searched again.
void find_marks(int lock, off_t first, off_t end, std::vector<RunningSandbox>& found) {
  struct flock mark{.l_type = F_WRLCK, .l_start = first, .l_len = end - first};
  if (first >= end || ::fcntl(lock, F_OFD_GETLK, &mark) != 0 || mark.l_type != F_RDLCK || mark.l_len != 1) return;
  find_marks(lock, first, mark.l_start, found);
  const auto pid = static_cast<pid_t>(mark.l_start - journal::kFirstLauncherByte);
  std::string command = read_file(AT_FDCWD, cat("/proc/", pid, "/cmdline"), 4 << 20).value_or("");
  std::ranges::replace(command, '\0', ' ');
  found.push_back({pid, std::string(clip(trim(command), 200))});
  find_marks(lock, mark.l_start + 1, end, found);
}

// As state_name() makes them. Logins, and all else that is kept beside them, have a dot in their names.
bool is_state_name(std::string_view name) {
  constexpr std::size_t kDigits = 24;
  return name.size() > kDigits && name[name.size() - kDigits - 1] == '-' && name.find('.') == std::string::npos &&
         name.find_first_not_of("0123456789abcdef", name.size() - kDigits) == std::string::npos;
}

bool is_ours(const std::string& directory) {
  struct stat status{};
  return ::lstat(directory.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == ::geteuid();
}

bool is_older(int directory, const std::string& name, std::time_t age) {
  struct stat status{};
  return ::fstatat(directory, name.c_str(), &status, 0) == 0 && status.st_mtime < std::time(nullptr) - age;
}

// Without its ledger, the commits that sandboxes have made in a repository would pass for the user's.
Result<> remove_state(const std::string& directory, bool keep_ledger) {
  struct stat ledger{};
  if (!keep_ledger || ::lstat(join_path(directory, Ledger::kFileName).c_str(), &ledger) != 0 || ledger.st_size == 0) {
    return remove_tree(AT_FDCWD, directory);
  }
  for (const DirEntry& entry : TRY(list_directory(AT_FDCWD, directory))) {
    if (entry.name != Ledger::kFileName && entry.name != "lock")
      TRY(remove_tree(AT_FDCWD, join_path(directory, entry.name)));
  }
  return {};
}

void prune_old(const KeptState& state, bool dry_run, std::vector<Pruned>& pruned) {
  const std::string& name = state.root.empty() ? state.directory : state.root;
  const Fd store = open_at(AT_FDCWD, state.undo_store, O_RDONLY | O_DIRECTORY | O_NOFOLLOW).value_or(Fd());
  std::size_t steps = 0;
  std::int64_t bytes = 0;
  for (const journal::StepId step : journal::list_steps(store.get())) {
    const bool has_log = static_cast<bool>(journal::open_log(store.get(), step, O_RDONLY));
    if (!is_older(store.get(), has_log ? cat(step, '/', journal::kLogName) : cat(step), kStepsLast) ||
        journal::is_going_on(store.get(), step)) {
      continue;
    }
    ++steps;
    bytes += dry_run ? journal::bytes_in(store.get(), cat(step)) : journal::remove_step(store.get(), step);
  }
  if (steps > 0 && !dry_run) journal::Head(store.get()).add(journal::Head::Field::bytes_used, -bytes);
  if (steps > 0) pruned.push_back({cat("old steps of ", name, ": ", steps), bytes});
  const std::int64_t sessions = SessionStore(state.directory).expire(dry_run).value_or(0);
  if (sessions > 0) pruned.push_back({cat("old sessions of ", name, ": ", sessions)});
}

}  // namespace

std::vector<RunningSandbox> running_sandboxes(const std::string& state_dir) {
  std::vector<RunningSandbox> found;
  const auto lock = open_at(AT_FDCWD, state_dir + "/lock", O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (lock) find_marks(lock->get(), journal::kFirstLauncherByte, journal::kFirstLauncherByte + kMostPids, found);
  return found;
}

std::vector<KeptState> all_kept_state() {
  const std::string usual = policy::beneath_state();
  const std::string homeless = policy::homeless_state(::geteuid(), "");
  const std::string top(usual.empty() ? parent_of(homeless) : usual);
  const std::string_view prefix = usual.empty() ? last_component(homeless) : "";
  std::vector<KeptState> all;
  for (const DirEntry& entry : list_directory(AT_FDCWD, top).value_or(std::vector<DirEntry>{})) {
    KeptState state{join_path(top, entry.name)};
    if (!entry.name.starts_with(prefix) || !is_state_name(entry.name) || !is_ours(state.directory)) continue;
    const std::string name = entry.name.substr(prefix.size());
    state.undo_store = is_ours(homeless + name + ".undo") ? homeless + name + ".undo" : state.directory + "/undo";
    state.root = read_file(AT_FDCWD, join_path(state.undo_store, journal::kRootName), PATH_MAX).value_or("");
    if (policy::state_name(state.root) != name) state.root.clear();
    all.push_back(std::move(state));
  }
  std::ranges::sort(all, {}, &KeptState::directory);
  return all;
}

std::vector<Pruned> prune(bool all, bool dry_run) {
  std::vector<Pruned> pruned;
  for (const KeptState& state : all_kept_state()) {
    // Held until the state is gone, so that no sandbox starts with it meanwhile.
    const Fd lock = open_at(AT_FDCWD, state.directory + "/lock", O_RDWR | O_NOFOLLOW).value_or(Fd());
    struct flock marks{.l_type = F_WRLCK, .l_start = journal::kFirstLauncherByte, .l_len = kMostPids};
    const bool is_gone = !state.root.empty() && ::access(state.root.c_str(), F_OK) != 0 && errno == ENOENT;
    // An agent may have saved its login in the private home, from where the next run collects it.
    const bool holds_login = read_link(AT_FDCWD, state.directory + "/uncollected").has_value();
    const bool goes = (all || is_gone) && !holds_login &&
                      (!lock || (dry_run ? running_sandboxes(state.directory).empty()
                                         : ::fcntl(lock.get(), F_OFD_SETLK, &marks) == 0));
    if (!goes) {
      prune_old(state, dry_run, pruned);
      continue;
    }
    Pruned done{
        cat("the state of ", state.root.empty() ? state.directory : state.root, is_gone ? ", which is gone" : "")};
    for (const std::string& directory : {state.directory, state.undo_store}) {
      if (directory != state.directory && is_within(state.directory, directory)) continue;
      done.bytes += journal::bytes_in(AT_FDCWD, directory);
      const Result<> removed = dry_run ? Result<>() : remove_state(directory, !is_gone);
      if (!removed) done.what += cat(", except for ", removed.error().message);
    }
    pruned.push_back(std::move(done));
  }
  return pruned;
}

}  // namespace beneath::history
