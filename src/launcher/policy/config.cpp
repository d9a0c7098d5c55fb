// Config files, policy files and profiles, which share one format.

#include <sys/stat.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/built_in_profiles.hpp"
#include "launcher/policy/carry/carry.hpp"
#include "launcher/policy/inference.hpp"
#include "launcher/policy/keys.hpp"
#include "launcher/policy/settings.hpp"
#include "launcher/policy/view.hpp"
#include "launcher/workspace/spelling.hpp"

namespace beneath {
namespace {

using Json = nlohmann::json;
using policy::Key;
using Names = std::vector<std::string_view>;

constexpr std::size_t kMaxFileBytes = 1 << 20;
constexpr int kMaxDepth = 16;

Failure mistake(std::string_view where, std::string_view what) {
  return fail(Code::invalid_config, cat(where, ": ", what));
}

std::string at_key(std::string_view where, std::string_view key) { return cat(where, ": \"", key, '"'); }

Failure unknown_key(std::string_view where, const std::string& key, const Names& known) {
  return mistake(where, cat("unknown key \"", key, '"', policy::likely_intent(key, known)));
}

// A dangling link counts, so that a policy never goes missing in silence.
bool exists(const std::string& file) {
  struct stat status{};
  return ::lstat(file.c_str(), &status) == 0;
}

Result<Json> parse(const std::string& text, const std::string& file) {
  if (text.find('\0') != std::string::npos) return mistake(file, "holds NUL bytes, as UTF-16 does; save it as UTF-8");
  std::vector<std::set<std::string>> open_objects;
  bool blank = true;
  const auto watch = [&](int depth, Json::parse_event_t event, Json& value) {
    blank = false;
    if (depth > kMaxDepth) throw std::runtime_error("nested too deeply");
    if (event == Json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == Json::parse_event_t::object_end) open_objects.pop_back();
    if (event == Json::parse_event_t::key && !open_objects.back().insert(value.get<std::string>()).second) {
      throw std::runtime_error(cat("the key ", value.dump(), " is there twice; give it once, with a list"));
    }
    return true;
  };
  try {
    return Json::parse(text, watch, true, true);
  } catch (const std::exception& error) {
    std::string_view what = error.what();
    if (what.starts_with("[json.")) what.remove_prefix(what.find(' ') + 1);
    if (blank && what.find("unexpected end of input") != std::string_view::npos) return Json::object();
    const bool comma = what.find("unexpected '}'; expected string") != std::string_view::npos ||
                       what.find("unexpected ']'; expected '['") != std::string_view::npos;
    return mistake(file, cat(what.substr(0, 300), comma ? " (is there a comma after the last item?)" : ""));
  }
}

// One string, or a list of them. With `numbers`, those too.
Result<std::vector<std::string>> texts_of(const Json& value, const std::string& where, bool numbers = false) {
  std::vector<std::string> texts;
  for (const Json& item : value.is_array() ? value : Json::array({value})) {
    if (!item.is_string() && !(numbers && item.is_number())) {
      return mistake(where, cat("expected a ", numbers ? "number" : "string", ", not ", item.type_name()));
    }
    texts.push_back(item.is_string() ? item.get<std::string>() : item.dump());
  }
  return texts;
}

Result<> expect_object(const Json& value, const std::string& where) {
  if (value.is_object()) return {};
  return mistake(where, cat("expected an object in { }, not ", value.type_name()));
}

Result<std::string> one_of(const std::string& word, const Names& known, const std::string& where) {
  if (std::ranges::count(known, word) > 0) return word;
  return mistake(where, cat("'", word, "' is not known", policy::likely_intent(word, known)));
}

Result<PermissionRule> read_rule(const Json& object, const std::string& where) {
  TRY(expect_object(object, where));
  PermissionRule rule;
  for (const auto& [key, value] : object.items()) {
    const std::string here = at_key(where, key);
    const Names known{"decision", "tool", "action", "target"};
    if (std::ranges::count(known, key) == 0) return unknown_key(where, key, known);
    if (!value.is_string()) return mistake(here, cat("expected a string, not ", value.type_name()));
    const auto text = value.get<std::string>();
    if (key == "decision") {
      TRY(one_of(text, {"allow", "deny", "ask"}, here));
      rule.decision = text == "allow" ? Decision::allow : text == "ask" ? Decision::ask : Decision::deny;
    }
    if (key == "action") rule.action = TRY(one_of(text, {"read", "write", "execute"}, here));
    if (key == "tool") rule.tool = text;
    if (key == "target") rule.target = text;
  }
  if (!object.contains("decision")) return mistake(where, "needs a \"decision\": allow, deny or ask");
  return rule;
}

Result<> read_key(Policy& policy, const Key& key, const Json& value, const std::string& where,
                  const std::string& root) {
  if (key.value.empty()) {
    if (!value.is_boolean()) return mistake(where, "expected true or false, without quotes");
    policy.*std::get<Key::Switch>(key.field) = value.get<bool>();
    return {};
  }
  if (value.is_array() && !key.repeats()) return mistake(where, "expected one value, not a list");
  const auto texts = TRY(texts_of(value, where, key.value == "N" || key.value == "SECONDS" || key.value == "SIZE"));
  for (const std::string& text : texts) {
    const auto set = set_value(policy, key, key.takes_path() ? policy::expand_home(text) : text, root);
    if (!set) return mistake(where, set.error().message);
  }
  return {};
}

Result<std::string> path_in_home(const std::string& path, const std::string& where) {
  if (path.empty() || normalize(path) != "/" + path || path.find('\0') != std::string::npos) {
    return mistake(where, cat("'", path, "' must be a plain path from the private home, such as .agent/auth.json"));
  }
  return path;
}

// A built-in table's name, a table, or a list of either.
Result<> read_carry(AgentSetup& agent, const Json& value, const std::string& where) {
  for (const Json& table : value.is_array() ? value : Json::array({value})) {
    if (table.is_string()) {
      const auto entries = carry::built_in_table(table.get<std::string>());
      if (!entries) return mistake(where, entries.error().message);
      agent.carry.insert(agent.carry.end(), entries->begin(), entries->end());
      continue;
    }
    TRY(expect_object(table, where));
    for (const auto& [places, rule] : table.items()) {
      const auto checked = carry::check_entry(agent.carry.emplace_back(CarryEntry{places, rule.dump()}));
      if (!checked) return mistake(at_key(where, places), checked.error().message);
    }
  }
  return {};
}

Result<> read_agent_key(AgentSetup& agent, const std::string& key, const Json& value, const std::string& where) {
  if (key == "carry") return read_carry(agent, value, where);
  if (key == "files" || key == "state") {
    TRY(expect_object(value, where));
    for (const auto& [name, item] : value.items()) {
      const std::string text = item.is_string() ? item.get<std::string>() : item.dump(2) + "\n";
      if (key == "files") {
        const std::string path = TRY(path_in_home(name, where));
        agent.files.push_back({Seed::Kind::file_if_missing, path, text});
      } else if (item.is_string()) {
        agent.state.emplace_back(name, TRY(path_in_home(text, where)));
      } else {
        return mistake(at_key(where, name), cat("expected a string, not ", item.type_name()));
      }
    }
    return {};
  }
  const auto texts = TRY(texts_of(value, where));
  for (const std::string& text : texts) {
    if (key == "programs") agent.programs.push_back(text);
    if (key == "runs") agent.runs.push_back(text);
    if (key == "login") agent.login.push_back(TRY(path_in_home(text, where)));
    if (key == "login-variable") agent.login_variables.push_back(text);
  }
  return {};
}

class Loader {
 public:
  explicit Loader(const std::string& root) : root_(root) {}

  Result<> read_config(const std::string& file, const Workspace& workspace) {
    if (!exists(file)) return {};
    const Json top = TRY(load(file));
    TRY(read_section(top, file, {"roots", "policy"}));
    // These come behind the same rules as seen from this root, whose exceptions thus still hold.
    const Settings general = settings;
    for (const std::string& outer : workspace.enclosing) TRY(inherit(general, outer, settings.rules.size()));
    if (!top.contains("roots")) return {};
    const Json& roots = top.at("roots");
    TRY(expect_object(roots, at_key(file, "roots")));
    std::vector<std::pair<const Json*, std::string>> own;
    for (const auto& [name, section] : roots.items()) {
      const std::string where = at_key(at_key(file, "roots"), name);
      const std::string path = policy::expand_home(name);
      if (!path.starts_with('/')) return mistake(where, "a root must start with / or ~/");
      const Route route = trace_links(stored_spelling(path));
      if (names_our_root(route, roots)) {
        own.emplace_back(&section, where);
        continue;
      }
      // A mistake shows at once, whichever root it is under.
      const bool encloses = workspace.inferred && route.end != root_ && is_within(route.end, root_);
      Loader other(route.end);
      other.follows_files_ = encloses;
      TRY(other.read_section(section, where, {"policy"}));
      if (!encloses) continue;
      const Settings outer = TRY(std::move(other).with_profiles());
      TRY(inherit(outer, route.end, 0));
    }
    for (const auto& [section, where] : own) TRY(read_section(*section, where, {"policy"}));
    return {};
  }

  Result<> read_policy_file(const std::string& file) { return read_section(TRY(load(file)), file, {}); }

  Result<> add_flags(const Policy& flags) {
    for (const Key& key : policy::keys()) {
      for (const std::string& value : values_of(flags, key)) {
        const auto set = set_value(settings.policy, key, value, {});
        if (!set) return fail(Code::invalid_arguments, cat("--", key.name, ": ", set.error().message));
      }
    }
    return {};
  }

  // A profile may name others.
  Result<> read_profiles(std::vector<std::string> names) {
    std::set<std::string> done;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!done.insert(names[i]).second) continue;
      settings.agents.push_back({names[i]});
      TRY(read_profile(names[i]));
      names.insert(names.end(), settings.policy.profile.begin(), settings.policy.profile.end());
    }
    return {};
  }

  // Profiles go underneath, so that the user's own values win.
  Result<Settings> with_profiles() && {
    if (settings.policy.profile.empty()) return std::move(settings);
    Loader merged(root_);
    TRY(merged.read_profiles(settings.policy.profile));
    TRY(merged.add_flags(settings.policy));
    Settings& all = merged.settings;
    all.rules.insert(all.rules.begin(), settings.rules.begin(), settings.rules.end());
    all.files.insert(all.files.end(), settings.files.begin(), settings.files.end());
    for (const auto& [entry, where] : settings.origins) all.origins[entry] = where;
    return std::move(all);
  }

  Settings settings;

 private:
  void note_origin(const Policy& policy, const std::string& where) {
    for (const Key& key : policy::keys()) {
      for (std::string& value : values_of(policy, key))
        settings.origins[{std::string(key.name), std::move(value)}] = where;
    }
  }

  // The inherited rules go in at `place`.
  Result<> inherit(const Settings& outer, const std::string& outer_root, std::size_t place) {
    const Settings kept = TRY(policy::restrictions_within(outer, outer_root, root_));
    settings.rules.insert(settings.rules.begin() + static_cast<std::ptrdiff_t>(place), kept.rules.begin(),
                          kept.rules.end());
    settings.files.insert(settings.files.end(), kept.files.begin(), kept.files.end());
    note_origin(kept.policy, cat("the enclosing root ", outer_root));
    return add_flags(kept.policy);
  }

  // A link inside one configured root is a sandbox's to make, so it cannot lend its section to another.
  bool names_our_root(const Route& route, const Json& roots) const {
    if (route.end != root_) return false;
    for (const auto& other : roots.items()) {
      const std::string top = trace_links(stored_spelling(policy::expand_home(other.key()))).end;
      if (std::ranges::any_of(route.links, [&](const Link& link) { return is_within(top, link.path); })) return false;
    }
    return true;
  }

  Result<Json> load(const std::string& file) {
    const auto text = read_file(AT_FDCWD, file, kMaxFileBytes);
    if (!text) return fail(Code::invalid_config, text.error().message);
    settings.files.push_back(file);
    return parse(*text, file);
  }

  Result<> read_profile(const std::string& name) {
    const Names own{"programs", "runs", "state", "files", "carry", "login", "login-variable"};
    const std::string directory = policy::beneath_config() + "/profiles";
    const std::string file = cat(directory, '/', name, ".json");
    if (exists(file)) return read_section(TRY(load(file)), file, own);
    Names known;
    for (const auto& [built_in, text] : policy::kBuiltInProfiles) {
      const std::string where = cat("the profile ", name);
      if (built_in == name) return read_section(TRY(parse(std::string(text), where)), where, own);
      known.push_back(built_in);
    }
    const std::vector<DirEntry> entries = policy::entries_of(directory);
    for (const DirEntry& entry : entries) {
      if (entry.name.ends_with(".json")) known.emplace_back(entry.name.data(), entry.name.rfind('.'));
    }
    return fail(Code::invalid_config, cat("there is no profile '", name, "'", policy::likely_intent(name, known)));
  }

  // `own` are the keys that this kind of section has besides the common ones.
  Result<> read_section(const Json& object, const std::string& where, Names own) {
    TRY(expect_object(object, where));
    for (const auto& [name, value] : object.items()) {
      const std::string here = at_key(where, name);
      if (const Key* key = policy::find_key(name)) {
        TRY(read_key(settings.policy, *key, value, here, root_));
        Policy alone;
        TRY(read_key(alone, *key, value, here, root_));
        note_origin(alone, where);
      } else if (name == "rules") {
        TRY(read_rules(value, here));
      } else if (std::ranges::count(own, name) == 0) {
        own.emplace_back("rules");
        for (const Key& known : policy::keys()) own.push_back(known.name);
        return unknown_key(where, name, own);
      } else if (name == "policy") {
        const auto files = TRY(texts_of(value, here));
        for (const std::string& file : files) {
          if (follows_files_) TRY(read_policy_file(join_path(root_, policy::expand_home(file))));
        }
      } else if (name != "roots") {
        TRY(read_agent_key(settings.agents.back(), name, value, here));
      }
    }
    return {};
  }

  Result<> read_rules(const Json& list, const std::string& where) {
    if (!list.is_array()) return mistake(where, cat("expected a list in [ ], not ", list.type_name()));
    std::vector<PermissionRule> rules;
    for (const Json& rule : list) rules.push_back(TRY(read_rule(rule, cat(where, ": rule ", rules.size() + 1))));
    // Sections are read from the general to the particular, whose rules come first.
    settings.rules.insert(settings.rules.begin(), rules.begin(), rules.end());
    return {};
  }

  const std::string& root_;
  bool follows_files_ = true;
};

}  // namespace

Result<Settings> load_settings(const Workspace& workspace, const Policy& flags,
                               const std::vector<std::string>& policy_files) {
  TRY(policy::check_inferred_root(workspace));
  Loader user(workspace.root);
  if (const std::string top = policy::beneath_config(); !top.empty())
    TRY(user.read_config(top + "/config.json", workspace));
  for (const std::string& file : policy_files) {
    const std::string path = TRY(policy::absolute_path(file, {}));
    TRY(user.read_policy_file(path));
  }
  TRY(user.add_flags(flags));
  return std::move(user).with_profiles();
}

std::vector<Settings> built_in_profiles(std::string_view name) {
  const std::string root = "/";
  std::vector<Settings> profiles;
  for (const auto& profile : policy::kBuiltInProfiles) {
    if (!name.empty() && name != profile.first) continue;
    Loader loader(root);
    if (loader.read_profiles({std::string(profile.first)})) profiles.push_back(std::move(loader.settings));
  }
  return profiles;
}

}  // namespace beneath
