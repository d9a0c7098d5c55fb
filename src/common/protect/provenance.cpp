#include "common/protect/provenance.hpp"

#include <algorithm>

#include "common/base/path.hpp"
#include "common/protect/judge.hpp"

namespace beneath {

bool was_always_guarded(const Table& table, std::string_view path) {
  // A command may have filled a git directory that has an ordinary name, or that lies where nothing is judged.
  bool any_unjudged = false;
  for (const std::string& git_dir : table.git_dirs) {
    const bool in_tree = !tree_of(table, git_dir).empty();
    if (in_tree && is_git_dir_by_name(table, git_dir)) continue;
    if (in_tree && is_within(git_dir, path)) return false;
    any_unjudged = true;
  }
  Table firm = table;
  firm.unreadable.clear();
  // Such a one can have any path pinned. And a new checkout is searched for ready files only under its own spelling.
  std::erase_if(firm.pins, [&](const auto& entry) {
    const Pin& pin = entry.second;
    return pin.kind == Pin::Kind::no_link || (pin.removable && (any_unjudged || !is_within(pin.path, path)));
  });
  return !judge(firm, path, Change::write).allowed();
}

bool was_always_guarded(Scanner& scanner, std::string_view path) {
  scanner.look_along(parent_of(path));
  return was_always_guarded(scanner.table(), path);
}

}  // namespace beneath
