#include "common/protect/protected_names.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/links.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/pointer.hpp"
#include "common/protect/config_vetting.hpp"
#include "common/protect/provenance.hpp"

namespace beneath {
namespace {

using git::Area;
using Objection = ProtectedNames::Objection;

mode_t type_of(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

bool may_exist(const std::string& path) { return type_of(path) != 0 || (errno != ENOENT && errno != ENOTDIR); }

Change making(mode_t type) {
  return type == S_IFDIR ? Change::make_directory : type == S_IFLNK ? Change::make_link : Change::write;
}
Change removing(mode_t type) { return type == S_IFDIR ? Change::remove_directory : Change::remove; }

}  // namespace

Result<ProtectedNames> ProtectedNames::make(Protection protection, std::vector<std::string> other_trees) {
  return ProtectedNames(TRY(Scanner::make(std::move(protection), std::move(other_trees))));
}

Verdict ProtectedNames::judge(std::string_view path, Change change) {
  scanner_.look_along(parent_of(path));
  return beneath::judge(table(), path, change);
}

Objection ProtectedNames::forbids(std::string_view path, Change change) {
  const Verdict verdict = judge(path, change);
  return verdict.allowed() ? std::nullopt : Objection(verdict.rule);
}

bool ProtectedNames::must_be_copied(std::string_view from, std::string_view to) const {
  if (tree_of(table(), to).empty() || is_unprotected(table(), to)) return false;
  if (tree_of(table(), from).empty() || git::fold_case(to) == git::fold_case(join_path(table().root, ".git")))
    return true;
  const Area area = area_of(table(), to);
  if (area == Area::content) return false;
  if ((area != Area::git_dir && area != Area::data) || area != area_of(table(), from)) return true;
  // A repository that is known only by its shape may have been filled before it had that.
  const auto is_left = [&](const std::string& git_dir) {
    return !git::fold_case(git_dir).ends_with(".git") && is_within(git_dir, from) && !is_within(git_dir, to);
  };
  // A commondir is relative, and would lead elsewhere.
  return std::ranges::any_of(table().git_dirs, is_left) || may_exist(join_path(from, "commondir"));
}

Objection ProtectedNames::forbids_move(std::string_view from, std::string_view to, mode_t type) {
  if (type == 0) type = type_of(std::string(from));
  if (type == 0 && errno != ENOENT) return "it cannot be examined by its full path";
  if (auto rule = forbids(from, removing(type))) return rule;
  if (auto rule = forbids(to, making(type))) return rule;
  if (type != S_IFDIR) return std::nullopt;
  scanner_.look_along(from);
  // A repository may move with its records, but they may not leave it.
  for (const auto& [record, unused] : table().records) {
    if (parent_of(record) == git::fold_case(from)) return std::string(kRecordRule);
  }
  if (must_be_copied(from, to)) return "what it holds would become part of a git directory unseen";
  // A tree that moved would no longer be known by its name.
  if (std::ranges::any_of(table().trees, [&](const std::string& tree) { return is_within(from, tree); })) {
    return "the workspace or a grant lies within it";
  }
  if (git::fold_case(last_component(to)) == ".git" && !is_unprotected(table(), to)) {
    if (auto rule = forbids_checkout(parent_of(to), std::string(from))) return rule;
  }
  return forbids_below(std::string(from), std::string(to));
}

Objection ProtectedNames::forbids_below(const std::string& from, const std::string& to) {
  if (!may_hold_pins(table(), from) && !may_hold_pins(table(), to)) return std::nullopt;
  const auto entries = list_directory(AT_FDCWD, from);
  if (!entries) return "it cannot be searched for protected names";
  for (const DirEntry& entry : *entries) {
    const std::string old_path = join_path(from, entry.name);
    const std::string new_path = join_path(to, entry.name);
    Verdict verdict = judge_by_place(table(), old_path, removing(DTTOIF(entry.type)));
    if (verdict.allowed()) verdict = judge_by_place(table(), new_path, making(DTTOIF(entry.type)));
    if (!verdict.allowed()) return cat("it holds ", entry.name, ", and ", verdict.rule);
    if (entry.type != DT_DIR) continue;
    if (auto rule = forbids_below(old_path, new_path)) return rule;
  }
  return std::nullopt;
}

Objection ProtectedNames::forbids_checkout(std::string_view checkout, const std::string& git_dir) const {
  if (checkout == table().root) return std::nullopt;
  Scanner after = scanner_;
  after.add_checkout(std::string(checkout), git_dir);
  for (const auto& [directory, why] : after.table().unreadable) {
    if (is_within(directory, checkout)) return why;
  }
  for (const auto& [folded, pin] : after.table().pins) {
    if (pin.kind == Pin::Kind::no_link || after.table().pins.count(folded) == table().pins.count(folded)) continue;
    const std::string_view tree = tree_of(table(), pin.path);
    if (tree.empty() || tree == pin.path || is_unprotected(table(), pin.path) || !may_exist(pin.path)) continue;
    const std::string run = pin.kind == Pin::Kind::hooks ? join_path(pin.path, "pre-commit") : pin.path;
    const bool is_own_part = is_git_dir_by_name(table(), parent_of(pin.path));
    if (!is_own_part && !was_always_guarded(table(), run)) return cat("git would then run ", pin.path);
  }
  return std::nullopt;
}

bool ProtectedNames::may_lead_to(std::string_view link, std::string_view target) {
  const Route route = trace_links(join_path(parent_of(link), target));
  const auto is_open = [&](const std::string& path) {
    return !tree_of(table(), path).empty() && !forbids(path, Change::write);
  };
  return route.unreadable.empty() && std::ranges::none_of(route.links, is_open, &Link::path) &&
         (!route.exists || !is_open(route.end));
}

Objection ProtectedNames::vet_pointer(std::string_view path, std::string_view text) {
  const auto target = git::parse_pointer(git::Pointer::git_dir, text);
  if (!target) return "it is not a git pointer";
  const auto from_own = relative_to(table().common_dir, *target);
  const std::string git_dir = join_path(parent_of(path), *target);
  if (!(from_own ? git::spells_git_dir(Area::git_dir, *from_own) : git::spells_git_dir(Area::content, *target)) ||
      !git::may_be_git_dir(area_of(table(), trace_links(git_dir).end))) {
    return "it leads to a git directory that is not protected";
  }
  return forbids_checkout(parent_of(path), git_dir);
}

// Judged by its text, since any name on its way could be made a link later.
bool ProtectedNames::may_be_worktree(std::string_view config, std::string_view worktree) {
  const std::string git_dir(parent_of(config));
  const std::string end = normalize(join_path(git_dir, worktree));
  if (!std::ranges::is_partitioned(split(worktree, '/'), [](std::string_view part) { return part == ".."; }))
    return false;
  if (git_dir == table().common_dir || git_dir == table().git_dir)
    return git_dir == table().git_dir && end == table().root;
  if (last_component(git_dir) == ".git" && !is_within(parent_of(git_dir), end)) return false;
  if (tree_of(table(), end).empty() || area_of(table(), end) != Area::content || !trace_links(end).links.empty())
    return false;
  // A checkout that has no ".git" is found only if it is one of the root's submodules.
  const bool submodule =
      is_within(table().common_dir + "/modules", git_dir) || is_within(table().git_dir + "/modules", git_dir);
  const bool by_root = !submodule && is_within(table().common_dir, git_dir);
  if (!submodule && (by_root ? !scanner_.travelling().empty() : scanner_.user_config_travels())) return false;
  return !forbids_checkout(end, git_dir);
}

Objection ProtectedNames::vet(Need need, std::string_view path, std::string_view before, std::string_view after) {
  if (before == after) return std::nullopt;
  if (need == Need::git_pointer) return vet_pointer(path, after);
  if (need == Need::common_pointer) {
    return git::parse_pointer(git::Pointer::common_dir, after) == "../.." ? std::nullopt : Objection(kPointerRule);
  }
  const std::string_view git_dir = parent_of(path);
  const bool own = git_dir == table().common_dir || git_dir == table().git_dir;
  const ConfigRole role = need == Need::included_config || last_component(path) != "config" ? ConfigRole::addition
                          : own && git_dir != table().root                                  ? ConfigRole::checkout
                                                                                            : ConfigRole::any;
  return vet_config_change(
      before, after,
      [&](std::string_view worktree) { return need == Need::inert_config && may_be_worktree(path, worktree); }, role);
}

std::vector<Pin> ProtectedNames::fixed_paths() const {
  std::vector<Pin> fixed;
  for (const auto& [folded, pin] : table().pins) {
    if (pin.kind != Pin::Kind::no_link) fixed.push_back(pin);
  }
  for (const std::string& git_dir : table().git_dirs) {
    for (const char* name : {"config", "config.worktree", "commondir"}) fixed.push_back({join_path(git_dir, name)});
  }
  for (const PinPattern& pattern : table().patterns) {
    for (const DirEntry& entry : list_directory(AT_FDCWD, pattern.directory).value_or(std::vector<DirEntry>{})) {
      if (pattern.glob.matches(entry.name)) fixed.push_back({join_path(pattern.directory, entry.name)});
    }
  }
  std::erase_if(fixed, [&](const Pin& pin) {
    const std::string_view tree = tree_of(table(), pin.path);
    return tree.empty() || tree == pin.path || is_unprotected(table(), pin.path);
  });
  return fixed;
}

}  // namespace beneath
