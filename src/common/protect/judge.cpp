#include "common/protect/judge.hpp"

#include <algorithm>
#include <ranges>

#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath {
namespace {

using git::Area;

constexpr std::string_view kBareRule = "it would make the root pass for a bare repository";
constexpr std::string_view kLinkRule = "a link there would redirect git";

bool removes(Change change) { return change == Change::remove || change == Change::remove_directory; }

// Two different conditions cannot both be met.
Verdict both(const Verdict& a, const Verdict& b) {
  if (a.allowed() || b.allowed()) return a.allowed() ? b : a;
  const Verdict& stricter = a.need >= b.need ? a : b;
  return a.need == b.need || stricter.need == Need::included_config ? stricter : Verdict{Need::never, stricter.rule};
}

// A glob covers all that is below what it matches.
bool covers(const Glob& glob, std::string_view path) {
  for (; path != "." && path != "/"; path = parent_of(path)) {
    if (glob.matches(path)) return true;
  }
  return false;
}

// The entries of a map by path that lie strictly below `directory`.
auto range_below(const auto& map, std::string_view directory) {
  return std::ranges::subrange(map.lower_bound(cat(directory, '/')), map.lower_bound(cat(directory, char{'/' + 1})));
}

// An empty directory runs nothing.
Need need_in_tree(Change change, bool removable) {
  const bool free = change == Change::make_directory || change == Change::remove_directory;
  return free || (removable && change == Change::remove) ? Need::nothing : Need::users_version;
}

// `below` is the path from the pin, and "." for the pin itself.
Need need_at(const Pin& pin, std::string_view below, Change change) {
  const bool itself = below == ".";
  if (!itself && is_listed(pin.except, below.substr(0, below.find('/')))) return Need::nothing;
  if (itself && pin.removable && change == Change::metadata && pin.kind == Pin::Kind::hooks) return Need::nothing;
  const Need usual = need_in_tree(change, pin.removable);
  switch (pin.kind) {
    case Pin::Kind::frozen:
      return Need::never;
    case Pin::Kind::tree:
      return usual;
    case Pin::Kind::hooks:
      if (below.starts_with("_/") && removes(change)) return Need::nothing;  // Husky's own, which has its own pin.
      if (itself || below.find('/') != std::string_view::npos || change == Change::make_link) return usual;
      // Installers delete the files that their hooks share before they write them again.
      return below.ends_with(".sample") || (removes(change) && !git::is_hook_name(below)) ? Need::nothing : usual;
    case Pin::Kind::file:
      return itself ? usual : Need::nothing;
    case Pin::Kind::include:
      if (!itself) return Need::nothing;
      return change == Change::write ? Need::included_config : removes(change) ? usual : Need::never;
    case Pin::Kind::way:
      return itself && change != Change::make_directory ? Need::never : Need::nothing;
    case Pin::Kind::no_link:
      // Where a config names the directory, a file that took its place would be run.
      if (itself && change == Change::write && pin.rule == kConfigRule) return usual;
      return itself && change == Change::make_link ? Need::never : Need::nothing;
  }
  return Need::never;
}

class Case {
 public:
  Case(const Table& table, std::string_view path, std::string_view tree)
      : table_(table), path_(path), folded_(git::fold_case(path)), tree_size_(git::fold_case(tree).size()) {}

  Verdict decide(Change change) const {
    if (harms_record(change)) return {Need::never, kRecordRule};
    const bool probe = change == Change::make_probe_link;
    return both(by_place(probe ? Change::make_link : change), by_layout(probe ? Change::write : change));
  }

  Verdict by_place(Change change) const {
    for (const auto& [directory, why] : table_.unreadable) {
      if (is_within(directory, path_)) return {Need::never, why};
    }
    return both(by_pins(change), by_patterns(change));
  }

 private:
  // `git gc` takes locks in every record, expires its reflog and compacts its reftables, and gives up if it cannot.
  bool harms_record(Change change) const {
    return std::ranges::any_of(table_.records, [&](const auto& entry) {
      const auto within = relative_to(entry.first, folded_);
      if (!within) return false;
      if (change == Change::make_directory) return true;
      if (within->ends_with(".lock")) return false;
      if (*within == "logs/head" || *within == "reftable/tables.list") return change != Change::write;
      return parent_of(*within) != "reftable" || std::ranges::count(entry.second.tables, last_component(*within)) > 0;
    });
  }

  Verdict by_pins(Change change) const {
    Verdict verdict;
    // A pin at or above the tree's top is about what lies around it, as the state directory does around the home.
    for (std::string_view above = folded_; above.size() > tree_size_; above = parent_of(above)) {
      for (auto [pin, end] = table_.pins.equal_range(above); pin != end; ++pin) {
        verdict = both(verdict, {need_at(pin->second, *relative_to(above, folded_), change), pin->second.rule});
      }
    }
    if (change != Change::make_link) return verdict;
    for (const auto& [unused, pin] : range_below(table_.pins, folded_)) {
      verdict = both(verdict, {need_at(pin, ".", change), pin.rule});
    }
    return verdict;
  }

  Verdict by_patterns(Change change) const {
    const bool link = change == Change::make_link;
    const Need need = need_in_tree(change, false);
    for (const auto& [directory, glob] : table_.patterns) {
      const auto below = relative_to(directory, folded_);
      if (!below) continue;
      if (*below == "." ? link : covers(glob, *below) || (link && glob.may_match_below(*below))) {
        return {need, kAutoRunRule};
      }
    }
    const auto relative = relative_to(table_.root, path_);
    if (!relative) return {};
    for (const Glob& glob : table_.protect) {
      // A link may not stand in for a directory that a glob names; under "**" any name would do, so none is refused.
      const bool on_the_way = link && glob.singles_out(*relative);
      if (on_the_way || covers(glob, *relative)) return {Need::users_version, kUserRule};
    }
    return {};
  }

  Verdict by_layout(Change change) const {
    const std::string_view directory = parent_of(path_);
    const std::string_view name = last_component(folded_);
    const Area parent = area_of(table_, directory);
    if (change == Change::make_link && (parent != Area::content || name.ends_with(".git"))) {
      return {Need::never, kLinkRule};
    }
    if (name == ".git" && change == Change::write) {
      return {parent == Area::content && directory != table_.root ? Need::git_pointer : Need::never, kPointerRule};
    }
    if (parent == Area::content) return directory == table_.root ? at_root(name, change) : Verdict{};
    const bool in_hooks = last_component(parent_of(folded_)) == "hooks";
    const bool hook = parent == Area::hooks ? !(in_hooks && name.ends_with(".sample"))
                                            : parent == Area::nested && in_hooks && git::is_hook_name(name);
    if (hook) return {need_in_tree(change, true), kHookRule};
    return git::may_be_git_dir(parent) ? in_git_dir(parent, name, change) : Verdict{};
  }

  Verdict at_root(std::string_view name, Change change) const {
    const bool head = last_component(path_) == "HEAD" || (name == "head" && table_.root_ignores_case);
    if (head && (change == Change::write || change == Change::make_link)) return {Need::never, kBareRule};
    return {};
  }

  Verdict in_git_dir(Area parent, std::string_view name, Change change) const {
    const bool config = name == "config" || name == "config.worktree";
    if (!config && name != "commondir") return {};
    const std::string_view directory = parent_of(folded_);
    const bool own = directory == git::fold_case(table_.git_dir) || directory == git::fold_case(table_.common_dir);
    const std::string_view rule = config ? kConfigRule : kPointerRule;
    if (change == Change::write) {
      const bool record = !own && parent != Area::git_dir && last_component(parent_of(directory)) == "worktrees";
      return {config ? Need::inert_config : record ? Need::common_pointer : Need::never, rule};
    }
    // A submodule may be called "lib/config".
    return own || (change == Change::make_directory && parent == Area::git_dir) ? Verdict{Need::never, rule}
                                                                                : Verdict{};
  }

  const Table& table_;
  const std::string_view path_;
  const std::string folded_;
  const std::size_t tree_size_;
};

}  // namespace

Verdict judge(const Table& table, std::string_view path, Change change) {
  const std::string_view tree = tree_of(table, path);
  if (tree.empty() || is_unprotected(table, path)) return {};
  return Case(table, path, tree).decide(change);
}

Verdict judge_by_place(const Table& table, std::string_view path, Change change) {
  const std::string_view tree = tree_of(table, path);
  return tree.empty() || is_unprotected(table, path) ? Verdict{} : Case(table, path, tree).by_place(change);
}

std::string_view tree_of(const Table& table, std::string_view path) {
  std::string_view innermost;
  for (const std::string& tree : table.trees) {
    if (tree.size() > innermost.size() && is_within(tree, path)) innermost = tree;
  }
  return innermost;
}

Area area_of(const Table& table, std::string_view path) {
  const std::string_view tree = tree_of(table, path);
  if (tree.empty()) return Area::content;
  Area area = table.git_dirs.contains(tree) ? Area::git_dir : Area::content;
  for (const std::string_view part : split(path.substr(tree.size()), '/')) {
    const std::string_view so_far(path.begin(), part.end());
    const std::string name = git::fold_case(part);
    area = git::area_within(area, name);
    if ((area == Area::content || area == Area::data) && table.git_dirs.contains(so_far)) area = Area::git_dir;
    // The user may keep worktrees inside a bare repository.
    if (area != Area::git_dir || name.ends_with(".git") || table.git_dirs.contains(so_far)) continue;
    const auto checkout = table.checkouts.find(so_far);
    if (checkout != table.checkouts.end() && checkout->second) area = Area::content;
  }
  return area;
}

bool is_git_dir_by_name(const Table& table, std::string_view path) {
  if (const auto own = relative_to(table.common_dir, path)) return git::spells_git_dir(Area::git_dir, *own);
  const std::string_view top = parent_of(tree_of(table, path));
  return git::spells_git_dir(Area::content, git::fold_case(relative_to(top, path).value_or("")));
}

// Outside the root a glob is matched against the absolute path.
bool is_unprotected(const Table& table, std::string_view path) {
  if (table.unprotect.empty()) return false;
  const std::string_view relative = relative_to(table.root, path).value_or(path);
  const std::string_view meant =
      relative.substr(0, relative.size() - (relative.ends_with(kDraftSuffix) ? kDraftSuffix.size() : 0));
  return std::ranges::any_of(table.unprotect,
                             [&](const Glob& glob) { return covers(glob, relative) || covers(glob, meant); });
}

bool may_hold_pins(const Table& table, std::string_view directory) {
  const std::string folded = git::fold_case(directory);
  const auto relative = relative_to(table.root, directory);
  // A link there would lead past whatever is pinned at the directory or around it.
  return !range_below(table.pins, folded).empty() || !judge_by_place(table, directory, Change::make_link).allowed() ||
         std::ranges::any_of(table.patterns,
                             [&](const PinPattern& pattern) {
                               const auto below = relative_to(pattern.directory, folded);
                               return below ? *below == "." || pattern.glob.may_match_below(*below)
                                            : is_within(folded, pattern.directory);
                             }) ||
         (relative &&
          std::ranges::any_of(table.protect, [&](const Glob& glob) { return glob.may_match_below(*relative); }));
}

std::optional<std::string_view> tracked_name(const Table& table, std::string_view path) {
  if (area_of(table, path) != Area::content) return std::nullopt;
  for (std::string_view above = parent_of(path); above.size() > 1; above = parent_of(above)) {
    const auto checkout = table.checkouts.find(above);
    if (checkout != table.checkouts.end()) return checkout->second ? relative_to(above, path) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace beneath
