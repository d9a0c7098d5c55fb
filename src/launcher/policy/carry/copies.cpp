#include "launcher/policy/carry/copies.hpp"

#include <dirent.h>
#include <fnmatch.h>

#include <algorithm>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/carry/loose_files.hpp"
#include "launcher/policy/carry/notes.hpp"
#include "launcher/policy/carry/scrub.hpp"

namespace beneath::carry {
namespace {

// What an agent is told, after the user's own instructions.
constexpr std::string_view kBriefing = R"(
## This session is sandboxed by Beneath

- You can change the workspace, `$HOME` (a private one) and `$TMPDIR`. The user's other files are closed, and only the
  hosts that they granted can be reached. Git's hooks and config, and agents' settings in the workspace, are protected.
- "Permission denied", "Read-only file system", a missing file or an unreachable host may be the sandbox. To learn why,
  run `sandbox-check --op write . PATH` in the workspace's root, or `curl -sv URL`.
- Do not work around a denial. Tell the user what you need: when you exit, Beneath shows them the flag that grants it.
- No other sandbox can start inside this one, so Chromium needs `--no-sandbox`.
)";

constexpr std::size_t kMaxTreeFiles = 3000;
constexpr std::size_t kMaxTreeBytes = 8 << 20;
// All of it goes to the helper in one message.
constexpr std::size_t kMaxSeedBytes = 24 << 20;

bool fits(std::string_view glob, std::string_view name) {
  return ::fnmatch(std::string(glob).c_str(), std::string(name).c_str(), FNM_PATHNAME | FNM_PERIOD) == 0;
}

bool is_plain_relative_path(std::string_view path) {
  const std::string absolute = cat('/', path);
  return normalize(absolute) == absolute;
}

// Instructions and skills are often links to another agent's.
bool may_follow(const policy::View& view, const std::string& end, std::string_view tree_name) {
  const std::string& home = view.spec.names.user_home;
  if (policy::is_too_wide(home, end)) return false;
  return !policy::touches_credentials(home, end) || end.ends_with(".md") ||
         cat(end, '/').find(cat('/', tree_name, '/')) != std::string::npos;
}

void drop_lists(Node& table) {
  std::erase_if(table.children, [](const Node& child) { return child.kind == Node::Kind::list; });
  for (Node& child : table.children) drop_lists(child);
}

bool has_only_lists(const Node& node) {
  return node.kind == Node::Kind::list ||
         (node.kind == Node::Kind::table && std::ranges::all_of(node.children, has_only_lists));
}

// A list can only add to the user's settings, where a scalar could replace a whole table of them.
void add_lists(Node& all, const Node& more) {
  if (has_only_lists(more)) overlay(all, more);
}

}  // namespace

std::string cleaned_text(std::string_view text, const Rule& rule, bool& had_credential) {
  std::string kept;
  for (std::string_view rest = text; !rule.comment.empty() && !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    if (!trim(line).starts_with(rule.comment)) kept += line;
    rest.remove_prefix(line.size());
  }
  if (!rule.comment.empty()) text = kept;
  std::string clean = scrub(text, Text::prose);
  had_credential = clean != text;
  return clean;
}

Copies::Copies(policy::View& view, Listings& listings, std::string name, std::span<const Entry> entries,
               std::span<const Moved> moved)
    : view_(view),
      listings_(listings),
      name_(std::move(name)),
      entries_(entries),
      moved_(moved),
      home_(policy::user_home()) {}

Result<> Copies::add_entries(bool has_login, const std::vector<std::string>& doubled) {
  has_login_ = has_login;
  doubled_ = doubled;
  for (const Entry& entry : entries_) {
    // An agent's first place is written even if the user has nothing there.
    bool always = entry.table != "tools";
    std::optional<Rule> rule;
    for (const std::string_view place : split(entry.places, ' ')) {
      if (place.starts_with('$')) TRY(add_variables(place.substr(1), entry));
      if (!place.starts_with("~/")) continue;
      const std::vector<std::string> paths = paths_of(place.substr(2));
      const bool is_first = std::exchange(always, false) && place.find('*') == std::string_view::npos;
      if (!rule && (is_first || !paths.empty())) rule = TRY(Rule::parse(entry.rule));
      if (is_first) add_file(std::string(place.substr(2)), *rule, true);
      for (const std::string& path : paths) add_file(path, *rule, false);
    }
  }
  return {};
}

std::string Copies::real_path_of(std::string_view path) const {
  for (const auto& [variable, usual] : moved_) {
    const auto rest = relative_to(usual, path);
    const std::string_view elsewhere = rest ? policy::variable(variable.c_str()) : "";
    if (elsewhere.starts_with('/')) return join_path(normalize(elsewhere), *rest);
  }
  return home_.empty() ? "" : join_path(home_, path);
}

std::string Copies::copy_of(std::string_view path) const {
  for (const Entry& entry : entries_) {
    for (const std::string_view place : split(entry.places, ' ')) {
      if (place.starts_with("~/") && (is_within(place.substr(2), path) || fits(place.substr(2), path))) {
        return join_path(view_.spec.home(), path);
      }
    }
  }
  return "";
}

// Those that may exist, from the home.
std::vector<std::string> Copies::paths_of(std::string_view place) const {
  const std::string real = real_path_of(place);
  if (real.empty()) return {};
  if (const auto in_home = relative_to(home_, real); in_home && !listings_.may_have(home_, *in_home)) return {};
  std::vector<std::string> paths;
  if (place.find('*') == std::string_view::npos) {
    if (::faccessat(AT_FDCWD, real.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0) paths.emplace_back(place);
    return paths;
  }
  for (const DirEntry& entry : policy::entries_of(std::string(parent_of(real)))) {
    if (fits(last_component(place), entry.name)) paths.push_back(join_path(parent_of(place), entry.name));
  }
  return paths;
}

void Copies::add_file(const std::string& path, const Rule& rule, bool always) {
  if (copies_.contains(path)) return;
  std::string real = real_path_of(path);
  auto found = real.empty() ? std::nullopt : read_source(view_, real);
  if (!found && always && !rule.otherwise.empty() && !home_.empty()) {
    real = join_path(home_, rule.otherwise);
    found = read_source(view_, real);
  }
  const std::string where = shown(real);
  if (found && *found && !(*found)->is_directory && rule.format == nullptr) {
    const std::string_view name = last_component((*found)->path);
    if (name != last_component(real) && is_named_like_a_credential(name)) {
      found = fail(Code::symlink_escape, "it is a link to a file named like a credential");
    }
  }
  if (found && !*found) note_unusable(view_.spec, where, found->error().message);
  const Source* source = found && *found ? &**found : nullptr;
  if (source != nullptr && !rule.left_out.empty()) {
    if (!source->is_directory || !source->entries.empty()) {
      note_left_out(view_.spec, where, {rule.left_out});
    }
    return;
  }
  if (source != nullptr && source->is_directory) {
    Tree tree{std::string(last_component(path))};
    if (policy::is_too_wide(view_.spec.names.user_home, source->path)) {
      tree.left_out.emplace_back("all of it, since it leads to where credentials are kept");
    } else if (rule.format == nullptr) {
      add_tree(path, *source, rule, tree);
    }
    return note_left_out(view_.spec, where, tree.left_out);
  }
  const auto has_own_content = [&] {
    return rule.brief || !rule.set.children.empty() || !adopted(rule).children.empty();
  };
  if (source == nullptr && (!always || !has_own_content())) return;
  if (rule.format != nullptr) return add_settings(path, source, where, rule);
  bool had_credential = false;
  const std::string text = source != nullptr ? cleaned_text(source->text, rule, had_credential) : "";
  if (had_credential) note_left_out(view_.spec, where, {"a credential"});
  if (rule.brief) note_closed_imports(view_, where, text, [this](std::string_view each) { return copy_of(each); });
  put(path, cat(text, rule.brief ? kBriefing : ""), source != nullptr && source->is_program);
}

void Copies::add_settings(const std::string& path, const Source* source, const std::string& where, const Rule& rule) {
  Node settings = has_login_ ? rule.with_login : Node{};
  if (rule.patterns.has(Treatment::own)) {
    const auto earlier = parse(*rule.format, read_private(view_.spec, path).value_or(""));
    if (earlier) overlay(settings, own_part(*earlier, rule.patterns, view_.spec.root()));
  }
  if (source != nullptr) {
    if (auto users = parse(*rule.format, source->text)) {
      Node kept = filtered(*users, rule, where);
      if (rule.lists_add_up && std::ranges::count(doubled_, source->path) > 0) drop_lists(kept);
      overlay(settings, kept);
      originals_[path] = std::move(*users);
    } else {
      note_unusable(view_.spec, where, users.error().message);
    }
  }
  overlay(settings, adopted(rule));
  overlay(settings, rule.set);
  put(path, rule.format->write(settings));
}

// An agent saves some choices in a protected file of the workspace. The broker keeps what it refuses there.
Node Copies::adopted(const Rule& rule) const {
  Node all;
  if (rule.adopt.children.empty() || rule.format == nullptr) return all;
  const std::string directory = view_.spec.state_dir + "/refused";
  std::vector<DirEntry> entries = policy::entries_of(directory);
  std::ranges::sort(entries, {}, &DirEntry::name);
  for (const Node& file : rule.adopt.children) {
    Patterns keys;
    keys.add(file.text, Treatment::own);
    for (const DirEntry& entry : entries) {
      if (entry.type != DT_REG || !entry.name.ends_with('-' + file.key)) continue;
      const auto found = read_source(view_, join_path(directory, entry.name));
      const auto refused = parse(*rule.format, found && *found ? (*found)->text : "");
      if (refused) add_lists(all, own_part(*refused, keys, view_.spec.root()));
    }
  }
  return all;
}

void Copies::add_tree(const std::string& path, const Source& directory, const Rule& rule, Tree& tree) {
  if (std::ranges::count(tree.above, directory.path) > 0 || tree.above.size() > kMaxDepth) return;
  tree.above.push_back(directory.path);
  std::vector<DirEntry> entries = directory.entries;
  std::ranges::sort(entries, {}, &DirEntry::name);
  for (const DirEntry& entry : entries) {
    if (is_listed(".git .system .DS_Store __pycache__", entry.name)) continue;
    const std::string inner = join_path(path, entry.name);
    const std::string real = join_path(directory.path, entry.name);
    const auto leave_out = [&](std::string_view why) { tree.left_out.push_back(cat(shown(real), " (", why, ')')); };
    const auto found = read_source(view_, real);
    bool had_credential = false;
    if (!found) continue;
    if (!*found) {
      leave_out(found->error().message);
    } else if (const Source& source = **found; source.path != real && !may_follow(view_, source.path, tree.name)) {
      leave_out("a link to where credentials are kept");
    } else if (source.is_directory && is_listed("node_modules .venv venv", entry.name)) {
      leave_out("installed packages");
    } else if (source.is_directory) {
      add_tree(inner, source, rule, tree);
    } else if (is_named_like_a_credential(entry.name) || is_named_like_a_credential(last_component(source.path))) {
      leave_out("named like a credential");
    } else if (tree.files >= kMaxTreeFiles || tree.bytes + source.text.size() > kMaxTreeBytes) {
      leave_out("past the limit on one folder");
    } else {
      ++tree.files;
      tree.bytes += source.text.size();
      const auto data = scrub_data_file(last_component(source.path), source.text);
      put(inner, cleaned_text(data ? *data : source.text, rule, had_credential), source.is_program);
      if (data || had_credential) tree.left_out.push_back("a credential in " + shown(real));
    }
  }
  tree.above.pop_back();
}

// What a "*" at the end of the place stands for is the key.
Result<> Copies::add_variables(std::string_view place, const Entry& entry) {
  const bool is_prefix = place.ends_with('*');
  const std::string_view start = place.substr(0, place.size() - (is_prefix ? 1 : 0));
  std::optional<Rule> rule;
  for (char** each = environ; *each != nullptr; ++each) {
    if ((**each | ' ') != (start[0] | ' ') || ::strncasecmp(*each, start.data(), start.size()) != 0) continue;
    const std::string_view setting = *each;
    const std::string_view name = setting.substr(0, setting.find('='));
    if (name.size() == setting.size() || (!is_prefix && name != start) || !view_.variable_inside(name).empty())
      continue;
    if (!rule) rule = TRY(Rule::parse(entry.rule));
    const std::string key(is_prefix ? name.substr(start.size()) : name);
    const Node variable{.children = {{Node::Kind::text, key, std::string(setting.substr(name.size() + 1))}}};
    const Filtered result = filter(variable, rule->patterns, view_, [](std::string_view) { return ""; });
    if (!result.kept.children.empty()) view_.set_variable(name, result.kept.children[0].text);
    if (result.left_out.empty()) continue;
    note_left_out(view_.spec, "your variables", {cat(result.kept.children.empty() ? "" : "a credential in ", name)});
  }
  return {};
}

Node Copies::filtered(const Node& settings, const Rule& rule, std::string_view where) {
  Filtered result = filter(settings, rule.patterns, view_, [this](std::string_view path) { return copy_of(path); });
  note_left_out(view_.spec, where, result.left_out);
  note_wanted(view_.spec, where, result.wanted);
  return std::move(result.kept);
}

void Copies::put(const std::string& path, std::string content, bool is_program) {
  copies_[path] = {std::move(content), is_program};
}

std::string Copies::text_of(const std::string& path) const {
  const auto found = copies_.find(path);
  return found == copies_.end() ? "" : found->second.content;
}

const Node* Copies::original(const std::string& path) const {
  const auto found = originals_.find(path);
  return found == originals_.end() ? nullptr : &found->second;
}

void Copies::finish() {
  std::vector<Seed>& seeds = view_.spec.seeds;
  // A sandbox can change this list, and so lose files of its own home.
  const std::string list_path = cat(".beneath/carried.", name_);
  const std::string old_list = read_private(view_.spec, list_path).value_or("");
  std::vector<std::string_view> earlier = split(old_list, '\0');
  std::erase_if(earlier, [](std::string_view path) { return !is_plain_relative_path(path); });
  std::ranges::sort(earlier);
  std::vector<Seed> stale;
  for (const std::string_view path : earlier) {
    if (!copies_.contains(std::string(path))) stale.push_back({Seed::Kind::absent, std::string(path)});
  }
  seeds.insert(seeds.begin(), stale.begin(), stale.end());

  std::size_t bytes = 0;
  for (const Seed& seed : seeds) bytes += seed.content.size();
  std::string list;
  for (auto& [path, copy] : copies_) {
    if (bytes + copy.content.size() > kMaxSeedBytes) {
      note_unusable(view_.spec, "~/" + path, "the settings are too large in all");
      continue;
    }
    bytes += copy.content.size();
    list.append(path).append(1, '\0');
    // What was made inside, before there was anything to carry.
    auto own = std::ranges::binary_search(earlier, path) ? std::nullopt : read_private(view_.spec, path);
    if (own && *own != copy.content && bytes + own->size() <= kMaxSeedBytes) {
      bytes += own->size();
      seeds.push_back({Seed::Kind::file_if_missing, path + ".before-beneath", std::move(*own)});
    }
    seeds.push_back({copy.is_program ? Seed::Kind::program : Seed::Kind::file, path, std::move(copy.content)});
  }
  if (list != old_list) seeds.push_back({Seed::Kind::file, list_path, std::move(list)});
}

}  // namespace beneath::carry
