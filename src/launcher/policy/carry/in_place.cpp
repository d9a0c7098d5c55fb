// Files that programs look for by a path that no variable moves: above the root, or in their own installation. Without
// namespaces they see such a file, and many stop if they cannot read it.

#include <algorithm>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/carry/notes.hpp"
#include "launcher/policy/carry/parts.hpp"

namespace beneath::carry {
namespace {

bool root_has(const Spec& spec, std::string_view name) {
  return ::access(join_path(spec.root(), name).c_str(), F_OK) == 0;
}

// Without namespaces a stand-in slows every read, so none is made for a program that is not in use.
bool is_needed(const policy::View& view, const Rule& rule) {
  const auto is_here = [&](std::string_view name) {
    return root_has(view.spec, name) || !view.find_program(name).empty();
  };
  return rule.needed_by.empty() || std::ranges::any_of(split(rule.needed_by, ' '), is_here);
}

// Dotfile managers drop the dot or spell it out, and Cargo advises a link from "config" to "config.toml".
std::string_view plain_name(std::string_view path) {
  std::string_view name = last_component(path);
  for (const std::string_view dot : {".", "dot_", "dot-"}) {
    if (name.starts_with(dot)) name.remove_prefix(dot.size());
  }
  if (name.ends_with(".toml")) name.remove_suffix(5);
  return name;
}

// Any run that was granted the directory could have made a link there, and no record is kept of grants.
std::optional<Result<Source>> read_in_place(const policy::View& view, const std::string& path) {
  auto found = read_source(view, path);
  if (!found || !*found || (*found)->is_directory || (*found)->path == normalize(path)) return found;
  const std::string& end = (*found)->path;
  if (policy::touches_credentials(view.spec.names.user_home, end)) {
    return fail(Code::symlink_escape, "it is a link to where credentials are kept");
  }
  if (plain_name(end) != plain_name(path)) return fail(Code::symlink_escape, "it is a link to a file of another name");
  return found;
}

// False if a program gets none of the user's settings from there.
bool serve(policy::View& view, const std::string& path, const Rule& rule, Copies& copies) {
  const auto found = read_in_place(view, path);
  if (!found || (*found && (*found)->is_directory) || (!*found && found->error().error_number == EACCES)) return false;
  if (!*found) note_unusable(view.spec, shown(path), found->error().message);
  const std::string text = *found ? (*found)->text : "";
  std::string content;
  bool is_clean = false;
  if (rule.format == nullptr) {
    bool had_credential = false;
    content = cleaned_text(text, rule, had_credential);
    if (had_credential) note_left_out(view.spec, shown(path), {"a credential"});
    is_clean = content == text;
  } else {
    const auto settings = parse(*rule.format, text);
    if (!settings) note_unusable(view.spec, shown(path), settings.error().message);
    Node kept = copies.filtered(settings.value_or(Node{}), rule, shown(path));
    overlay(kept, rule.set);
    // A comment may hold anything.
    is_clean = settings && kept == *settings && text.find_first_of("#;") == std::string::npos;
    content = rule.format->write(kept);
  }
  if (rule.may_open && is_clean && *found && view.read(path)) return true;
  // A directory on the way may be a link that other grants go through, as ~/.cargo is to another disk.
  const Route parent = trace_links(parent_of(path));
  const bool keeps_links = !parent.links.empty() && view.planted_link(parent) == nullptr;
  if (keeps_links) view.spec.grants.push_back({std::string(parent_of(path)), Access::name_only});
  view.spec.stand_ins.push_back({keeps_links ? join_path(parent.end, last_component(path)) : path, std::move(content)});
  return found->has_value();
}

std::vector<std::string> directories_above(std::string_view path) {
  std::vector<std::string> directories;
  while (path != "/") directories.emplace_back(path = parent_of(path));
  return directories;
}

}  // namespace

Result<std::vector<std::string>> serve_in_place(policy::View& view, Listings& listings, std::span<const Entry> entries,
                                                Copies& copies) {
  constexpr std::string_view kAbove = "../";
  constexpr std::string_view kInPrefix = "PREFIX/";
  const Spec& spec = view.spec;
  const std::vector<std::string> above = directories_above(spec.root());
  // Cargo also looks above its own home.
  const std::string& home = spec.names.user_home;
  std::vector<std::string> above_either = above;
  if (is_within(home, spec.state_dir) && !is_within(home, spec.root())) above_either.push_back(home);

  std::vector<std::string> served;
  for (const Entry& entry : entries) {
    std::optional<Rule> rule;
    for (const std::string_view place : split(entry.places, ' ')) {
      const bool is_above = place.starts_with(kAbove);
      if (!is_above && !place.starts_with(kInPrefix)) continue;
      const std::string_view name = place.substr(is_above ? kAbove.size() : kInPrefix.size());
      for (const std::string& directory : is_above ? above_either : view.prefixes_with_etc) {
        if (is_above && !listings.may_have(directory, name)) continue;
        const std::string path = join_path(directory, name);
        if (::access(path.c_str(), F_OK) != 0) continue;
        if (!rule) rule = TRY(Rule::parse(entry.rule));
        const bool above_root = is_above && is_within(directory, spec.root());
        if ((is_above && !above_root && !rule->lists_add_up) || !is_needed(view, *rule)) continue;
        const std::size_t equals = rule->instead.find('=');
        if (view.covers(path)) {
          if (above_root) served.push_back(trace_links(path).end);
        } else if (equals != std::string::npos) {
          if (!root_has(spec, name))
            view.set_variable(rule->instead.substr(0, equals), rule->instead.substr(equals + 1));
        } else if (serve(view, path, *rule, copies) && above_root) {
          served.push_back(trace_links(path).end);
        }
      }
    }
  }
  return served;
}

}  // namespace beneath::carry
