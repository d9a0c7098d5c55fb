#include "sandbox-helper/journal/ignored.hpp"

#include <climits>

#include "common/base/file.hpp"
#include "common/base/path.hpp"

namespace beneath::journal {

bool IgnoredPaths::is_ignored_in(const Directory& parent, std::string_view path, bool is_directory) {
  if (parent.is_gits || last_component(path) == ".git") return false;
  for (const Directory* at = &parent; at != nullptr; at = at->above) {
    if (at->rules.empty()) continue;
    if (const auto said = at->rules[0].ignores(path.substr(at->length + 1), is_directory)) return *said;
  }
  return false;
}

const IgnoredPaths::Directory& IgnoredPaths::directory(std::string_view path) {
  if (const auto found = known_.find(path); found != known_.end()) return found->second;
  const auto read = [&](const char* name) {
    return read_file(AT_FDCWD, join_path(path, name), executor::IgnoreRules::kMaxBytes).value_or("");
  };
  Directory made{.length = path.size()};
  std::string text;
  if (path == root_) {
    text = read(".git/info/exclude") + '\n';
  } else {
    made.above = &directory(parent_of(path));
    if (made.above->ignored) return *made.above;
    made.is_gits = made.above->is_gits || last_component(path) == ".git";
    made.ignored = is_ignored_in(*made.above, path, true);
  }
  if (!made.ignored && !made.is_gits) text += read(".gitignore");
  if (text.size() > 1) made.rules.emplace_back(text);
  return known_.emplace(path, std::move(made)).first->second;
}

IgnoredPaths::Verdict IgnoredPaths::judge(std::string_view path, bool is_directory) {
  constexpr std::size_t kMostKnown = 4096;
  if (path == root_ || path.size() >= PATH_MAX || !is_within(root_, path)) return Verdict::no;
  if (known_.size() > kMostKnown) std::erase_if(known_, [](const auto& entry) { return entry.second.above; });
  const Directory& parent = directory(parent_of(path));
  if (parent.ignored) return Verdict::with_its_directory;
  return is_ignored_in(parent, path, is_directory) ? Verdict::itself : Verdict::no;
}

}  // namespace beneath::journal
