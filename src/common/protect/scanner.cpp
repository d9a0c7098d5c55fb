#include "common/protect/scanner.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <ctime>

#include "common/base/file.hpp"
#include "common/base/links.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/layout.hpp"
#include "common/git/pointer.hpp"
#include "common/protect/auto_run_names.hpp"
#include "common/protect/judge.hpp"
#include "common/protect/named_files.hpp"

namespace beneath {
namespace {

constexpr std::string_view kSettingsRule = "Beneath or git takes its settings from it";
constexpr std::string_view kRemoteRule = "git takes remotes from it";
constexpr std::string_view kWorktreeRule = "git would check a submodule out wherever it leads";

mode_t type_of(const std::string& path, int flags = AT_SYMLINK_NOFOLLOW) {
  struct stat status{};
  return ::fstatat(AT_FDCWD, path.c_str(), &status, flags) == 0 ? status.st_mode & S_IFMT : 0;
}

bool is_record(std::string_view git_dir) { return git::fold_case(last_component(parent_of(git_dir))) == "worktrees"; }

// A record goes by the repository around it even before its "commondir" says so.
std::string common_dir_of(const std::string& git_dir) {
  if (const auto target = git::read_pointer(git::Pointer::common_dir, git_dir)) return trace_links(*target).end;
  return is_record(git_dir) ? std::string(parent_of(parent_of(git_dir))) : git_dir;
}

bool travels(const NamedFile& file, const std::string& root) {
  return file.unasked && !file.path.starts_with('/') &&
         (file.kind >= NamedFile::Kind::script || type_of(join_path(root, file.path), 0) == S_IFREG);
}

}  // namespace

Result<Scanner> Scanner::make(Protection protection, std::vector<std::string> other_trees) {
  Scanner scanner;
  Table& table = scanner.table_;
  table.root = protection.root;
  for (const std::string& glob : protection.protect) table.protect.push_back(TRY(Glob::compile(glob)));
  for (const std::string& glob : protection.unprotect) {
    table.unprotect.push_back(TRY(Glob::compile(relative_to(protection.root, glob).value_or(glob))));
  }
  // A grant within a tree must not start a new one, or it would forget that it lies in a git directory.
  std::erase_if(other_trees, [&](const std::string& tree) {
    const auto holds = [&](const std::string& pinned) { return pinned != tree && is_within(pinned, tree); };
    return is_within(protection.common_dir, tree) ||
           (is_within(protection.root, tree) && std::ranges::none_of(protection.pinned, holds));
  });
  table.trees = std::move(other_trees);
  table.trees.push_back(protection.root);
  if (!protection.git_dir.empty() && !is_within(protection.root, protection.common_dir)) {
    table.trees.push_back(protection.common_dir);
  }
  scanner.protection_ = std::move(protection);
  return scanner;
}

void Scanner::refresh() {
  looked_along_.clear();
  const auto is_unchanged = [&](const auto& input) {
    return stamp_of(input.first, input.second.with_content) == input.second.stamp;
  };
  if (doubtful_ || !table_.unreadable.empty() || !std::ranges::all_of(inputs_, is_unchanged)) scan();
}

void Scanner::scan() {
  const std::string& root = protection_.root;
  table_ = {root,
            protection_.git_dir,
            protection_.common_dir,
            std::move(table_.trees),
            std::move(table_.protect),
            std::move(table_.unprotect)};
  inputs_.clear();
  travelling_.clear();
  included_.clear();
  doubtful_ = false;
  scope_ = "/";

  // The root may have become a repository since it was resolved, or be a bare one.
  const std::string marker = join_path(root, ".git");
  const mode_t marker_type = watch(marker);
  if (table_.git_dir.empty() && marker_type == S_IFDIR) table_.git_dir = table_.common_dir = marker;
  if (table_.git_dir.empty() && git::has_repository_names(AT_FDCWD, root)) table_.git_dir = table_.common_dir = root;
  table_.root_ignores_case = marker_type != 0 && type_of(join_path(root, ".GIT")) != 0;

  for (const std::string_view name : kAutoRunNames) {
    std::string except;
    for (const std::string_view other : kAutoRunNames) {
      if (other.starts_with('!') && parent_of(other.substr(1)) == name) except += cat(last_component(other), ' ');
    }
    if (!name.starts_with('!')) pin_listed(root, name, except);
  }
  for (const std::string& path : protection_.pinned) {
    pin(join_path(root, path), {.kind = Pin::Kind::frozen, .rule = kSettingsRule});
  }
  for (const std::string& glob : protection_.protect) {
    if (glob.find_first_of("*?[{\\") == std::string::npos) pin(join_path(root, glob), {.rule = kUserRule});
  }
  if (marker_type != 0) pin(marker, {.kind = Pin::Kind::way, .rule = kPointerRule});

  const Config config = config_of(table_.git_dir);
  for (const NamedFile& file : config.named) {
    pin_named(file, root, false);
    if (travels(file, root)) travelling_.push_back(file);
  }
  table_.checkouts.emplace(root, true);
  if (table_.git_dir.empty()) return;
  for (const std::string& own : {table_.common_dir, table_.git_dir}) {
    pin(own, {.kind = Pin::Kind::way, .rule = kPointerRule});
    add_git_dir(own);
    add_submodules(own + "/modules");
  }
}

Scanner::Stamp Scanner::stamp_of(const std::string& path, bool with_content) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return {0, errno};
  Stamp stamp{status.st_mode & S_IFMT, static_cast<std::int64_t>(status.st_ino)};
  if (!with_content && !S_ISLNK(status.st_mode)) return stamp;
  constexpr std::int64_t kSecond = 1'000'000'000;
  stamp[2] = status.st_size;
  stamp[3] = status.st_ctim.tv_sec * kSecond + status.st_ctim.tv_nsec;
  // The kernel stamps files by this clock, so a second change within its tick would go unseen.
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  const std::int64_t age = now.tv_sec * kSecond + now.tv_nsec - stamp[3];
  doubtful_ |= age <= 0 && age > -kSecond;
  return stamp;
}

// Makes inputs of the path and of the directories on its way, up to the first that is missing. Gives its type.
mode_t Scanner::watch(const std::string& path, bool with_content) {
  const auto known = inputs_.find(path);
  if (known != inputs_.end() && (known->second.with_content || !with_content)) return known->second.stamp[0];
  const std::string parent(parent_of(path));
  const std::string_view tree = tree_of(table_, path);
  if (!tree.empty() && parent.size() > tree.size() && watch(parent) == 0) return 0;
  const Stamp stamp = stamp_of(path, with_content);
  inputs_.insert_or_assign(path, Input{stamp, with_content});
  return stamp[0];
}

// A command can take permissions away where it can write, so there what cannot be read must not pass for absent.
void Scanner::note_unreadable(const std::string& path, int cause) {
  if (tree_of(table_, path).empty() || (cause != EACCES && cause != EMFILE && cause != ENOMEM && cause != EIO)) return;
  table_.unreadable.emplace(scope_, cat("protected names cannot be told while ", path, " cannot be read"));
}

// The names of its entries of that type, or of all for DT_UNKNOWN.
std::vector<std::string> Scanner::list(const std::string& directory, unsigned char type) {
  std::vector<std::string> names;
  if (watch(directory, true) == 0 && type_of(directory) == 0 && errno != EACCES) return names;
  auto entries = list_directory(AT_FDCWD, directory);
  if (!entries) note_unreadable(directory, entries.error().error_number);
  for (DirEntry& entry : std::move(entries).value_or(std::vector<DirEntry>{})) {
    if (type == DT_UNKNOWN || entry.type == type) names.push_back(std::move(entry.name));
  }
  return names;
}

// Pins the links on the way, and gives where they lead.
std::string Scanner::pin_route(const std::string& path, const Pin& like) {
  Route route = trace_links(path);
  if (!route.unreadable.empty()) note_unreadable(route.unreadable, EACCES);
  const bool fixed = like.kind == Pin::Kind::frozen || like.kind == Pin::Kind::way;
  for (const Link& link : route.links) {
    watch(link.path);
    table_.pins.emplace(git::fold_case(link.path),
                        Pin{link.path, fixed ? Pin::Kind::way : Pin::Kind::file, like.rule, like.removable});
  }
  watch(route.end);
  return std::move(route.end);
}

std::string Scanner::pin(const std::string& path, Pin like) {
  like.path = pin_route(path, like);
  const std::string folded = git::fold_case(like.path);
  return table_.pins.emplace(folded, std::move(like))->second.path;
}

// A hook is often a link to a script among the workspace's ordinary content.
void Scanner::pin_hooks(const std::string& directory, bool removable) {
  const std::string end = pin(directory, {.kind = Pin::Kind::hooks, .rule = kHookRule, .removable = removable});
  for (const std::string& name : list(end, DT_LNK)) {
    pin(join_path(end, name), {.rule = kHookRule, .removable = removable});
  }
}

void Scanner::pin_listed(const std::string& directory, std::string_view pattern, const std::string& except) {
  const std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) {
    const std::string end = pin(join_path(directory, pattern), {.rule = kAutoRunRule, .except = except});
    if (watch(end) != S_IFDIR) return;
    for (const std::string& name : list(end, DT_LNK)) {
      if (!is_listed(except, name)) pin(join_path(end, name), {.rule = kAutoRunRule});
    }
    return;
  }
  const std::size_t start = pattern.rfind('/', star) + 1;
  const std::string top = pin_route(join_path(directory, pattern.substr(0, start)), {.rule = kAutoRunRule});
  pattern.remove_prefix(start);
  table_.patterns.push_back({git::fold_case(top), Glob::compile(git::fold_case(pattern)).value()});
  const std::string_view first = pattern.substr(0, pattern.find('/'));
  for (const std::string& name : list(top, DT_LNK)) {
    if (!Glob::compile(first)->matches(name)) continue;
    pin(cat(top, '/', name, pattern.substr(first.size())), {.rule = kAutoRunRule});
  }
}

void Scanner::pin_named(const NamedFile& file, const std::string& base, bool removable) {
  const std::string path = join_path(base, file.path);
  if (path.size() >= PATH_MAX) return;
  if (file.kind == NamedFile::Kind::hooks) {
    if (normalize(path) != base) return pin_hooks(path, removable);
    for (const std::string_view hook : split(git::kHookNames, ' ')) {
      pin(join_path(base, hook), {.kind = Pin::Kind::file, .rule = kHookRule, .removable = removable});
    }
    return;
  }
  const mode_t type = type_of(path, 0);
  if (file.kind == NamedFile::Kind::program && (type == S_IFDIR || (type == 0 && errno != EACCES))) {
    watch(normalize(path));
  } else if (type == S_IFDIR) {
    pin(path, {.kind = Pin::Kind::no_link, .rule = kConfigRule, .removable = true});
  } else {
    pin(path, {.kind = Pin::Kind::file, .rule = kConfigRule, .removable = removable});
  }
}

void Scanner::read_config(const std::string& file, int depth, Config& config) {
  constexpr std::size_t kMaxPins = 100'000;  // Includes can multiply.
  const bool own = scope_ == "/";
  const Pin like{.kind = Pin::Kind::include, .rule = kConfigRule, .removable = !own};
  // The layout's own rules cover a git directory's config, but not where it leads if it is a link.
  watch(depth > 0 || type_of(file) == S_IFLNK ? pin(file, like) : file, true);
  const auto entries = git::read_config(file);
  if (!entries && (entries.error().code == Code::invalid_config || entries.error().code == Code::too_large)) {
    table_.unreadable.emplace(scope_, cat("cannot tell what ", file, " makes git run: ", entries.error().message));
  }
  if (!entries) return note_unreadable(normalize(file), entries.error().error_number);
  for (const git::ConfigEntry& entry : *entries) {
    if (depth > 0 && own && table_.checkouts.empty()) included_.push_back(entry);
    if (entry.key == "core.worktree") config.worktree = entry.value;
    for (NamedFile& named : files_named_by(entry, protection_.user_home)) config.named.push_back(std::move(named));
    const auto include = git::parse_include(entry, file, protection_.user_home);
    if (include && depth < git::kMaxIncludeDepth && table_.pins.size() < kMaxPins) {
      read_config(include->file, depth + 1, config);
    }
  }
}

Scanner::Config Scanner::config_of(const std::string& git_dir) {
  Config config{protection_.named_outside};
  if (git_dir.empty()) return config;
  const std::string common_dir = is_own(git_dir) ? table_.common_dir : common_dir_of(git_dir);
  read_config(common_dir + "/config", 0, config);
  // Git takes a linked worktree's place from its own file alone.
  if (common_dir != git_dir) config.worktree.reset();
  read_config(git_dir + "/config.worktree", 0, config);
  return config;
}

void Scanner::add_git_dir(const std::string& git_dir) {
  if (!table_.git_dirs.insert(git_dir).second) return;
  const bool removable = !is_own(git_dir);
  const std::string outer_scope = std::exchange(scope_, removable ? git_dir : "/");
  watch(git_dir);
  if (removable && !git::fold_case(git_dir).ends_with(".git")) {
    for (const char* name : {"/objects", "/refs", "/commondir"}) watch(git_dir + name);
    watch(git_dir + "/HEAD", true);
  }
  pin_hooks(git_dir + "/hooks", removable);
  for (const char* name : {"/remotes", "/branches"})
    pin(git_dir + name, {.kind = Pin::Kind::hooks, .rule = kRemoteRule, .removable = true});
  add_records(git_dir);
  const Config config = config_of(git_dir);
  // The hooks of a push run in the git directory.
  for (const NamedFile& file : config.named) {
    if (git_dir != table_.root && travels(file, table_.root)) pin_named(file, git_dir, removable);
  }
  if (config.worktree && removable) {
    const std::string checkout = normalize(join_path(git_dir, *config.worktree));
    table_.pins.emplace(git::fold_case(checkout), Pin{checkout, Pin::Kind::no_link, kWorktreeRule, true});
    add_checkout(checkout, git_dir);
  }
  scope_ = outer_scope;
}

void Scanner::add_records(const std::string& git_dir) {
  for (const std::string& name : list(git_dir + "/worktrees", DT_DIR)) {
    const std::string record = cat(git_dir, "/worktrees/", name);
    if (made_records_.contains(record)) continue;
    if (watch(record + "/gitdir", true) == 0 && type_of(record + "/gitdir") == 0 && errno == ENOENT) continue;
    if (record == table_.git_dir) {
      pin(record + "/gitdir", {.kind = Pin::Kind::way, .rule = kPointerRule});
      continue;
    }
    OutsideRecord outside{normalize(git::read_pointer(git::Pointer::checkout, record).value_or("/"))};
    if (!tree_of(table_, outside.checkout).empty()) continue;
    watch(record + "/reftable/tables.list", true);
    const std::string tables = read_file(AT_FDCWD, record + "/reftable/tables.list", 1 << 20).value_or("");
    for (const std::string_view table : split(tables, '\n')) outside.tables.push_back(git::fold_case(table));
    table_.records.emplace(git::fold_case(record), std::move(outside));
  }
}

void Scanner::add_submodules(const std::string& directory) {
  const bool is_git_dir = watch(directory + "/config") == S_IFREG || watch(directory + "/config.worktree") == S_IFREG;
  if (is_git_dir) add_git_dir(directory);
  // Each command that writes to a git directory changes its listing, so there only "modules" is followed.
  if (is_git_dir && last_component(directory) != "modules") return add_submodules(directory + "/modules");
  for (const std::string& name : list(directory, DT_DIR)) add_submodules(join_path(directory, name));
}

void Scanner::add_checkout(const std::string& checkout, const std::string& git_dir) {
  if (checkout == table_.root) return;
  // A pointer can be made to lead elsewhere by changing what lies on its way, so any but a submodule's counts as one
  // to the root's repository.
  const bool linked = git_dir != join_path(checkout, ".git") &&
                      (is_record(git_dir) || git::fold_case(git_dir).find("/modules/") == std::string::npos ||
                       git::fold_case(git_dir).ends_with(".git"));
  table_.checkouts.emplace(checkout, linked);
  const std::string outer_scope = std::exchange(scope_, checkout);
  const std::string end = trace_links(git_dir).end;
  Config config = config_of(end);
  if (linked) config.named.insert(config.named.end(), travelling_.begin(), travelling_.end());
  for (const NamedFile& file : config.named) {
    const bool travelling = travels(file, checkout) || std::ranges::count(travelling_, file) > 0;
    if (travelling || file.path.starts_with('/')) pin_named(file, checkout, true);
  }
  scope_ = outer_scope;
  if (!tree_of(table_, end).empty()) return add_git_dir(end);
  table_.git_dirs.insert(end);
}

void Scanner::look_along(std::string_view directory) {
  const std::string_view tree = tree_of(table_, directory);
  if (tree.empty()) return;
  const auto look_at = [&](std::string_view so_far) {
    const std::string here(so_far);
    const std::string marker = join_path(here, ".git");
    const mode_t type = here == table_.root ? 0 : type_of(marker);
    if (type == 0 && here != table_.root && errno == EACCES && !travelling_.empty()) {
      table_.unreadable.emplace(here, cat("protected names cannot be told while ", here, " cannot be searched"));
    }
    if (type != 0 && !is_input(marker)) {
      watch(marker, type != S_IFDIR);
      add_checkout(here, git::read_pointer(git::Pointer::git_dir, here).value_or(marker));
    }
    if (here == table_.root || table_.git_dirs.contains(here)) return;
    if (git::fold_case(last_component(here)).ends_with(".git")) return add_git_dir(here);
    if (!git::has_repository_names(AT_FDCWD, here)) return;
    if (git::has_valid_head(AT_FDCWD, here)) return add_git_dir(here);
    if (std::ranges::count(near_repositories_, here) == 0) near_repositories_.push_back(here);
  };
  const std::string_view known = tree_of(table_, looked_along_) == tree ? std::string_view(looked_along_) : "";
  if (known.empty()) look_at(tree);
  // Each look by a whole path costs as much as the path is long, so far down a descriptor shows where none is needed.
  constexpr std::size_t kShortPath = 512;
  Fd here;
  for (const std::string_view part : split(directory.substr(tree.size()), '/')) {
    const std::string_view so_far(directory.begin(), part.end());
    if (so_far.size() >= PATH_MAX) break;
    if (!known.empty() && is_within(so_far, known)) continue;
    if (so_far.size() > kShortPath) {
      here =
          open_at(here ? here.get() : AT_FDCWD, std::string(here ? part : so_far), O_PATH | O_NOFOLLOW).value_or(Fd());
    }
    const bool is_plain = here && ::faccessat(here.get(), ".git", F_OK, AT_SYMLINK_NOFOLLOW) != 0 && errno == ENOENT &&
                          !git::fold_case(part).ends_with(".git") && !git::has_repository_names(here.get(), ".");
    if (!is_plain) look_at(so_far);
  }
  looked_along_ = directory;
}

bool Scanner::user_config_travels() const {
  return std::ranges::any_of(protection_.named_outside,
                             [&](const NamedFile& file) { return travels(file, table_.root); });
}

}  // namespace beneath
