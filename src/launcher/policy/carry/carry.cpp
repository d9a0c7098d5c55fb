#include "launcher/policy/carry/carry.hpp"

#include <algorithm>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/carry/entries.hpp"
#include "launcher/policy/carry/parts.hpp"
#include "launcher/policy/keys.hpp"

namespace beneath::carry {
namespace {

constexpr std::string_view kTools = "tools";

std::span<const Entry> entries_in(std::string_view table) {
  const auto* first = std::ranges::find(kEntries, table, &Entry::table);
  return {first, static_cast<std::size_t>(std::ranges::count(kEntries, table, &Entry::table))};
}

// The more particular come first.
std::vector<Moved> moved_by_variables() {
  return {{"NPM_CONFIG_USERCONFIG", ".npmrc"},
          {"npm_config_userconfig", ".npmrc"},
          {"PIP_CONFIG_FILE", ".config/pip/pip.conf"},
          {"UV_CONFIG_FILE", ".config/uv/uv.toml"},
          {"GOENV", ".config/go/env"},
          {"CARGO_HOME", ".cargo"},
          {"GRADLE_USER_HOME", ".gradle"},
          {"XDG_CONFIG_HOME", ".config"}};
}

std::string real_pnpm_store(const Copies& copies) {
  for (const char* name : {"pnpm_config_store_dir", "npm_config_store_dir", "NPM_CONFIG_STORE_DIR"}) {
    if (policy::variable(name).starts_with('/')) return std::string(policy::variable(name));
  }
  for (const char* file : {".npmrc", ".config/pnpm/rc", ".config/pnpm/config.yaml"}) {
    const Node* settings = copies.original(file);
    for (const char* key : {"store-dir", "storeDir"}) {
      if (const Node* set = settings != nullptr ? settings->find(key) : nullptr) return policy::expand_home(set->text);
    }
  }
  if (policy::variable("PNPM_HOME").starts_with('/')) return cat(policy::variable("PNPM_HOME"), "/store");
  const std::string_view data = policy::variable("XDG_DATA_HOME");
  return (data.starts_with('/') ? std::string(data) : policy::expand_home("~/.local/share")) + "/pnpm/store";
}

// pnpm records its store's path in node_modules, and refuses to go on with another. So the private store gets the
// real one's name where a view can give it that. Left to itself, pnpm would put a store in the workspace.
void name_pnpm_store(policy::View& view, Copies& copies) {
  constexpr const char* kStore = ".local/share/pnpm/store";
  constexpr const char* kVariable = "pnpm_config_store_dir";  // pnpm 11 reads it, and earlier ones are told to.
  Spec& spec = view.spec;
  const std::string real = real_pnpm_store(copies);
  if (!real.starts_with('/') || !view.variable_inside(kVariable).empty()) return;
  if (::access(real.c_str(), F_OK) != 0 && ::access((spec.root() + "/package.json").c_str(), F_OK) != 0) return;
  const std::string end = trace_links(real).end;
  const bool is_granted = is_within(spec.root(), end) || std::ranges::any_of(spec.grants, [&](const Grant& grant) {
                            return grant.access == Access::write && is_within(trace_links(grant.path).end, end);
                          });
  copies.put(".config/pnpm/rc", cat("store-dir=${", kVariable, "}\n", copies.text_of(".config/pnpm/rc")));
  view.set_variable(kVariable, is_granted ? real : join_path(spec.home(), kStore));
  if (is_granted) return;
  spec.seeds.push_back({Seed::Kind::directory, kStore});
  spec.view_links.push_back({normalize(real), join_path(spec.home(), kStore), kVariable});
}

}  // namespace

Result<> add_tools_settings(policy::View& view) {
  const std::span<const Entry> entries = entries_in(kTools);
  const std::vector<Moved> moved = moved_by_variables();
  Listings listings;
  Copies copies(view, listings, std::string(kTools), entries, moved);
  const std::vector<std::string> doubled = TRY(serve_in_place(view, listings, entries, copies));
  TRY(copies.add_entries(false, doubled));
  TRY(add_ssh(view, *std::ranges::find(entries, "ssh", &Entry::places), copies));
  name_pnpm_store(view, copies);
  copies.finish();
  return {};
}

Result<> add_agents_settings(policy::View& view, const AgentSetup& agent, bool has_login) {
  if (agent.carry.empty()) return {};
  std::vector<Entry> entries;
  entries.reserve(agent.carry.size());
  for (const CarryEntry& entry : agent.carry) entries.push_back({"", entry.places, entry.rule});
  std::vector<Moved> moved = moved_by_variables();
  for (const auto& [variable, directory] : agent.state) moved.insert(moved.begin(), {variable, directory});
  Listings listings;
  Copies copies(view, listings, "profile." + agent.profile, entries, moved);
  TRY(copies.add_entries(has_login));
  copies.finish();
  return {};
}

Result<std::vector<CarryEntry>> built_in_table(std::string_view name) {
  std::vector<CarryEntry> table;
  std::vector<std::string_view> known;
  for (const Entry& entry : kEntries) {
    if (entry.table == kTools) continue;
    if (entry.table == name) table.push_back({std::string(entry.places), std::string(entry.rule)});
    if (std::ranges::count(known, entry.table) == 0) known.push_back(entry.table);
  }
  if (!table.empty()) return table;
  return fail(Code::invalid_config, cat("there is no table '", name, "'", policy::likely_intent(name, known)));
}

Result<> check_entry(const CarryEntry& entry) {
  for (const std::string_view place : split(entry.places, ' ')) {
    const bool is_path = place.starts_with("~/") && place.size() > 2 && normalize(place.substr(1)) == place.substr(1) &&
                         parent_of(place).find('*') == std::string_view::npos;
    if (!is_path && (!place.starts_with('$') || place.size() <= 2)) {
      return fail(Code::invalid_config, cat("'", place, "' must be a plain path that starts with ~/, or $NAME"));
    }
  }
  TRY(Rule::parse(entry.rule));
  return {};
}

}  // namespace beneath::carry
