#include "common/protect/protected_names.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>

#include "common/base/file.hpp"
#include "common/base/links.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/pointer.hpp"
#include "common/protect/config_vetting.hpp"
#include "common/protect/unnamed_repository.hpp"

namespace beneath {
namespace {

constexpr std::string_view kRecordRule = "it records a checkout outside the workspace";
constexpr std::string_view kBareRule = "it would make the root pass for a bare repository";
constexpr std::string_view kCheckoutRule =
    "the config names a filter by a relative path, so git would run another checkout's copy of it unconfined";
constexpr std::string_view kLinkRule = "a link in a git directory would redirect git";

mode_t type_of(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

bool is_config(std::string_view name) { return same_name(name, "config") || same_name(name, "config.worktree"); }

Change change_that_makes(mode_t type) {
  return type == S_IFDIR ? Change::make_directory : type == S_IFLNK ? Change::make_link : Change::write;
}

// `git gc` locks the HEAD of every checkout and rewrites its reflog, and gives up if it cannot.
bool is_upkeep(std::string_view within_record, Change change) {
  if (within_record == "/logs/HEAD") return change == Change::write;
  return (within_record == "/HEAD.lock" || within_record == "/logs/HEAD.lock") && change != Change::make_directory;
}

}  // namespace

Result<ProtectedNames> ProtectedNames::make(Protection protection, std::vector<std::string> other_trees) {
  ProtectedNames names;
  for (const std::string& glob : protection.protect) names.protect_.push_back(TRY(Glob::compile(glob)));
  for (const std::string& glob : protection.unprotect) {
    names.unprotect_.push_back(TRY(Glob::compile(relative_to(protection.root, glob).value_or(glob))));
  }

  // The root may have become a repository since it was resolved, or be a bare one.
  const auto type_in_root = [&](const char* name) { return type_of(join_path(protection.root, name)); };
  if (protection.git_dir.empty() && type_in_root(".git") == S_IFDIR) {
    protection.git_dir = protection.common_dir = join_path(protection.root, ".git");
  } else if (protection.git_dir.empty() && type_in_root("HEAD") == S_IFREG && type_in_root("objects") == S_IFDIR) {
    protection.git_dir = protection.common_dir = protection.root;
  }
  // A grant within a tree must not start a new one, or it would forget that it lies in a git directory.
  std::erase_if(other_trees, [&](const std::string& tree) {
    return is_within(protection.common_dir, tree) ||
           (is_within(protection.root, tree) &&
            std::ranges::none_of(protection.pinned, [&](const std::string& pinned) { return is_below(pinned, tree); }));
  });
  names.trees_ = std::move(other_trees);
  names.trees_.push_back(protection.root);
  if (!protection.git_dir.empty()) {
    if (!is_within(protection.root, protection.common_dir)) names.trees_.push_back(protection.common_dir);
    names.config_path_ = join_path(protection.common_dir, "config");
  }
  names.protection_ = std::move(protection);
  names.refresh();
  return names;
}

void ProtectedNames::refresh() {
  struct stat status{};
  if (!config_path_.empty()) ::stat(config_path_.c_str(), &status);
  const std::array<std::int64_t, 4> stamp{static_cast<std::int64_t>(status.st_ino), status.st_size,
                                          status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  if (stamp == config_stamp_ && pins_) return;
  config_stamp_ = stamp;
  pins_ = find_pins(protection_);
}

std::string_view ProtectedNames::tree_of(std::string_view path) const {
  std::string_view innermost;
  for (const std::string& tree : trees_) {
    if (tree.size() > innermost.size() && is_within(tree, path)) innermost = tree;
  }
  return innermost;
}

bool ProtectedNames::is_own_git_dir(std::string_view path) const {
  return same_name(path, protection_.git_dir) || same_name(path, protection_.common_dir);
}

GitPlace ProtectedNames::place_of(std::string_view path) const {
  const std::string_view tree = tree_of(path);
  if (tree.empty()) return GitPlace::content;
  GitPlace place = is_own_git_dir(tree) || (tree != protection_.root && has_suffix(tree, ".git")) ? GitPlace::git_dir
                                                                                                  : GitPlace::content;
  for (const std::string_view part : split(path.substr(tree.size()), '/')) {
    place = is_own_git_dir({path.begin(), part.end()}) ? GitPlace::git_dir : place_within(place, part);
  }
  return place;
}

bool ProtectedNames::is_judged_by_name(std::string_view path) const {
  return place_of(parent_of(path)) == GitPlace::git_dir;
}

// A glob covers all that is below what it matches. Outside the root it is matched against the absolute path.
bool ProtectedNames::matches_any(const std::vector<Glob>& globs, std::string_view path) const {
  if (globs.empty()) return false;
  for (auto rest = relative_to(protection_.root, path).value_or(path); rest != "." && rest != "/";
       rest = parent_of(rest)) {
    if (std::ranges::any_of(globs, [&](const Glob& glob) { return glob.matches(rest); })) return true;
  }
  return false;
}

bool ProtectedNames::is_foreign_record(std::string_view path, Change change) const {
  if (!is_below(protection_.common_dir, path) || protection_.common_dir.empty()) return false;
  const auto parts = split(path.substr(protection_.common_dir.size()), '/');
  if (parts.size() < 2 || !same_name(parts[0], "worktrees")) return false;
  const std::string_view record(path.begin(), parts[1].end());
  if (own_records_.contains(record) || is_upkeep(path.substr(record.size()), change)) return false;
  const auto checkout = read_file(AT_FDCWD, join_path(record, "gitdir"), PATH_MAX);
  if (!checkout) return checkout.error().code != Code::not_found && checkout.error().code != Code::not_a_directory;
  if (is_own_git_dir(record)) return parts.size() == 3 && same_name(parts[2], "gitdir");
  return !is_within(protection_.root,
                    normalize(join_path(record, git::parse_pointer(git::Pointer::checkout, *checkout).value_or(""))));
}

std::optional<std::string_view> ProtectedNames::listed_rule(std::string_view path, Change change) const {
  const std::string_view tree = tree_of(path);
  for (const Pin& pin : pins_->list) {
    if (pin.path.size() <= tree.size()) continue;
    if (same_name(pin.path, path) && (pin.whole_tree || change != Change::make_directory)) return pin.rule;
    if (pin.whole_tree && is_below(pin.path, path)) return pin.rule;
    if (change == Change::make_link && is_below(path, pin.path)) return pin.rule;
  }
  const std::string_view name = last_component(path);
  if (has_suffix(name, ".json") && same_name(name.substr(0, 8), "settings") &&
      same_name(parent_of(path), pins_->claude_dir)) {
    return kAutoRunRule;
  }
  if (parent_of(path) == protection_.root && !is_own_git_dir(protection_.root)) {
    const bool makes_file = change == Change::write || change == Change::make_link;
    if (makes_file && same_name(name, ".git")) return kPointerRule;
    // Where case is ignored, ".GIT" exists and "head" is "HEAD".
    if (makes_file && (name == "HEAD" || (same_name(name, "HEAD") && type_of(join_path(tree, ".GIT")) != 0))) {
      return kBareRule;
    }
    if (change == Change::remove && same_name(name, ".git") && type_of(std::string(path)) != S_IFDIR) {
      return kPointerRule;
    }
  }
  const auto relative = relative_to(protection_.root, path);
  if (!relative) return std::nullopt;
  if (matches_any(protect_, path)) return kUserRule;
  // A link may not stand in for a directory that a glob names; under "**" any name would do, so none is singled out.
  const auto singles_out = [&](const Glob& glob) {
    return glob.may_match_below(*relative) && !glob.may_match_below(join_path(parent_of(*relative), "\1"));
  };
  if (change == Change::make_link && std::ranges::any_of(protect_, singles_out)) return kUserRule;
  return std::nullopt;
}

std::optional<std::string_view> ProtectedNames::layout_rule(std::string_view path, Change change) const {
  const std::string_view directory = parent_of(path);
  const std::string_view name = last_component(path);
  if (tree_of(path).empty()) return std::nullopt;
  const GitPlace parent = place_of(directory);
  if (same_name(name, ".git") && (change == Change::write || change == Change::make_link)) return kPointerRule;
  if (parent == GitPlace::content) return std::nullopt;

  const bool takes_away = change == Change::remove || change == Change::metadata;
  if (parent == GitPlace::hooks) {
    if (has_suffix(name, ".sample") && change != Change::make_link) return std::nullopt;
    const bool own = is_below(join_path(protection_.common_dir, "hooks"), path);
    return change == Change::remove && !own ? std::nullopt : std::optional(kHookRule);
  }
  if (parent == GitPlace::git_dir && (!takes_away || is_own_git_dir(directory))) {
    if (same_name(name, "hooks") && change != Change::make_directory) return kHookRule;
    if (same_name(name, "commondir")) return kPointerRule;
    // A submodule may be called "lib/config".
    const bool submodule = change == Change::make_directory && path.find("/modules/") != std::string_view::npos;
    if (is_config(name) && !submodule) return kConfigRule;
  }
  if (change == Change::make_link) return kLinkRule;
  return std::nullopt;
}

// What is protected for what lies around it.
std::optional<std::string_view> ProtectedNames::content_rule(std::string_view path, Change change) const {
  if (change == Change::remove) return std::nullopt;
  if (change != Change::make_directory && is_unnamed_hook(path)) return kHookRule;
  if (change != Change::make_directory && pins_->relative_hooks) {
    // Any directory may become the hooks of some checkout. `git status` runs the first there, and a push the others.
    const std::string_view name = last_component(path);
    if (same_name(name, "post-index-change")) return kHookRule;
    const GitPlace place = is_hook_name(name) ? place_of(parent_of(path)) : GitPlace::content;
    if (place == GitPlace::git_dir || place == GitPlace::names) return kHookRule;
  }
  const auto rule = unnamed_repository_rule(path, change, [this](std::string_view config, std::string_view text) {
    return !vet(Vetted::config, config, "", text);
  });
  return rule && !is_judged_by_name(path) ? rule : std::nullopt;
}

std::optional<std::string> ProtectedNames::forbids(std::string_view path, Change change) {
  if (tree_of(path).empty() || matches_any(unprotect_, path)) return std::nullopt;
  if (path.ends_with(kDraftSuffix) && matches_any(unprotect_, path.substr(0, path.size() - kDraftSuffix.size()))) {
    return std::nullopt;
  }
  refresh();
  if (!pins_) return pins_.error().message;
  if (is_foreign_record(path, change)) return std::string(kRecordRule);
  const bool probe = change == Change::make_probe_link;
  auto rule = layout_rule(path, probe ? Change::write : change);
  if (!rule) rule = listed_rule(path, probe ? Change::make_link : change);
  if (!rule) rule = content_rule(path, probe ? Change::make_link : change);
  return rule ? std::optional(std::string(*rule)) : std::nullopt;
}

bool ProtectedNames::seals_config(std::string_view path, Change change) const {
  return change != Change::remove && change != Change::metadata && completes_repository(path) &&
         !tree_of(path).empty() && !is_judged_by_name(path) && !matches_any(unprotect_, path);
}

bool ProtectedNames::depends_on_place(std::string_view from, std::string_view to) const {
  return may_hold_listed(to) || place_of(to) != GitPlace::content || place_of(from) != GitPlace::content;
}

bool ProtectedNames::may_hold_listed(std::string_view directory) const {
  if (std::ranges::any_of(pins_->list, [&](const Pin& pin) { return is_below(directory, pin.path); })) return true;
  const auto relative = relative_to(protection_.root, directory);
  return relative && std::ranges::any_of(protect_, [&](const Glob& glob) { return glob.may_match_below(*relative); });
}

std::optional<std::string> ProtectedNames::listed_rule_below(const std::string& from, const std::string& to) const {
  if (!may_hold_listed(from) && !may_hold_listed(to)) return std::nullopt;
  const auto entries = list_directory(AT_FDCWD, from);
  if (!entries) return "it cannot be searched for protected names";
  for (const DirEntry& entry : *entries) {
    const std::string old_path = join_path(from, entry.name);
    const std::string new_path = join_path(to, entry.name);
    for (const auto& [path, change] :
         {std::pair(&old_path, Change::remove), std::pair(&new_path, change_that_makes(DTTOIF(entry.type)))}) {
      const auto rule = listed_rule(*path, change);
      if (rule && !matches_any(unprotect_, *path)) return cat("it holds ", entry.name, ", and ", *rule);
    }
    if (entry.type != DT_DIR) continue;
    if (auto rule = listed_rule_below(old_path, new_path)) return rule;
  }
  return std::nullopt;
}

bool ProtectedNames::must_be_copied(std::string_view from, std::string_view to) const {
  if (tree_of(to).empty() || matches_any(unprotect_, to)) return false;
  if (tree_of(from).empty() || same_name(to, join_path(protection_.root, ".git"))) return true;
  if (is_unnamed_hooks(to) && !is_judged_by_name(to)) return true;
  if (place_of(to) == GitPlace::content) return false;
  // A commondir is relative, and would lead elsewhere.
  return place_of(to) != place_of(from) || place_of(to) == GitPlace::names ||
         type_of(join_path(from, "commondir")) != 0 || errno != ENOENT;
}

std::optional<std::string> ProtectedNames::forbids_move(std::string_view from, std::string_view to, mode_t type) {
  if (type == 0) type = type_of(std::string(from));
  if (type == 0 && errno != ENOENT) return "it cannot be examined by its full path";
  if (auto rule = forbids(from, Change::remove)) return rule;
  if (auto rule = forbids(to, change_that_makes(type))) return rule;
  if (type != S_IFDIR) return std::nullopt;
  if (!pins_) return pins_.error().message;
  if (must_be_copied(from, to)) return "what it holds would become part of a git directory unseen";
  if (is_own_git_dir(parent_of(from)) && same_name(last_component(from), "worktrees")) return std::string(kRecordRule);
  // A tree that moved would no longer be known by its name.
  if (std::ranges::any_of(trees_, [&](const std::string& tree) { return is_within(from, tree); })) {
    return "the workspace or a grant lies within it";
  }
  return listed_rule_below(std::string(from), std::string(to));
}

std::optional<Vetted> ProtectedNames::vetted_as(std::string_view path) {
  const std::string_view name = last_component(path);
  const std::string_view directory = parent_of(path);
  std::optional<Vetted> kind;
  if (same_name(name, ".git")) {
    if (place_of(directory) == GitPlace::content) kind = Vetted::pointer;
  } else if (is_config(name)) {
    if (const GitPlace place = place_of(directory);
        place == GitPlace::git_dir || (place != GitPlace::hooks && is_unnamed_config(path))) {
      kind = Vetted::config;
    }
  } else if (same_name(name, "commondir") && !is_own_git_dir(directory) && !has_suffix(directory, ".git")) {
    const std::string_view records = parent_of(directory);
    const bool record = place_of(records) == GitPlace::names && same_name(last_component(records), "worktrees");
    if (record || place_of(directory) == GitPlace::content) kind = Vetted::commondir;
  }
  if (!kind || !forbids(path, Change::write)) return std::nullopt;
  return !pins_ || is_foreign_record(path, Change::write) || listed_rule(path, Change::write) ? std::nullopt : kind;
}

std::optional<std::string> ProtectedNames::vet_pointer(std::string_view path, std::string_view text) const {
  const std::string_view target = git::parse_pointer(git::Pointer::git_dir, text).value_or("");
  if (target.empty()) return "it is not a git pointer";
  // Only a submodule is sure to have a config of its own, wherever the pointer is moved later.
  if (pins_->relative_filters && submodule_depth(target) <= submodule_depth(protection_.common_dir))
    return std::string(kCheckoutRule);
  const auto from_own = relative_to(protection_.common_dir, target);
  const bool lasting =
      from_own ? spells_git_dir(GitPlace::git_dir, *from_own) : spells_git_dir(GitPlace::content, target);
  if (lasting && place_of(trace_links(join_path(parent_of(path), target)).end) == GitPlace::git_dir)
    return std::nullopt;
  return "it leads to a git directory that is not protected";
}

std::optional<std::string> ProtectedNames::vet(Vetted kind, std::string_view path, std::string_view before,
                                               std::string_view after) const {
  if (before == after) return std::nullopt;
  if (!pins_) return pins_.error().message;
  if (kind == Vetted::pointer) return vet_pointer(path, after);
  if (kind == Vetted::commondir) {
    return git::parse_pointer(git::Pointer::common_dir, after) == "../.." ? std::nullopt
                                                                          : std::optional(std::string(kPointerRule));
  }
  const std::string_view git_dir = parent_of(path);

  const auto may_be_worktree = [&](std::string_view worktree) {
    // Judged by its text, since any name on its way could be made a link later.
    const std::string end = normalize(join_path(git_dir, worktree));
    const auto parts = split(worktree, '/');
    if (!std::ranges::is_partitioned(parts, [](std::string_view part) { return part == ".."; })) return false;
    if (is_own_git_dir(git_dir) && git_dir != protection_.git_dir) return false;
    if (is_own_git_dir(git_dir) || git_dir == join_path(protection_.root, ".git")) return end == protection_.root;
    if (pins_->relative_filters && last_component(path) != "config") return false;
    return !tree_of(end).empty() && place_of(end) == GitPlace::content && trace_links(end).links.empty();
  };
  const bool checkout = last_component(path) != "config" || (is_own_git_dir(git_dir) && git_dir != protection_.root);
  return vet_config_change(before, after, may_be_worktree, checkout);
}

void ProtectedNames::note_new_directory(std::string_view path) {
  if (last_component(parent_of(path)) == "worktrees") own_records_.emplace(path);
}

std::vector<Pin> ProtectedNames::fixed_paths() const {
  std::vector<Pin> fixed = pins_ ? pins_->list : std::vector<Pin>{};
  if (!protection_.git_dir.empty()) {
    for (const char* name : {"hooks", "config"}) fixed.push_back({join_path(protection_.common_dir, name)});
    for (const char* name : {"config.worktree", "commondir"}) fixed.push_back({join_path(protection_.git_dir, name)});
  }
  std::erase_if(fixed, [&](const Pin& pin) {
    return tree_of(pin.path).size() >= pin.path.size() || tree_of(pin.path).empty() ||
           matches_any(unprotect_, pin.path);
  });
  return fixed;
}

}  // namespace beneath
