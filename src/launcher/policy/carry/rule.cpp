#include "launcher/policy/carry/rule.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "common/base/text.hpp"
#include "launcher/policy/keys.hpp"

namespace beneath::carry {
namespace {

template <class T>
struct Field {
  std::string_view name;
  T meaning;
};

constexpr auto kTreatments = std::to_array<Field<Treatment>>({
    {"omit", Treatment::omit},
    {"skip", Treatment::skip},
    {"keep", Treatment::keep},
    {"command", Treatment::command},
    {"permission", Treatment::permission},
    {"reference", Treatment::reference},
    {"certificate", Treatment::certificate},
    {"own", Treatment::own},
});
constexpr auto kTexts = std::to_array<Field<std::string Rule::*>>({
    {"otherwise", &Rule::otherwise},
    {"comment", &Rule::comment},
    {"left-out", &Rule::left_out},
    {"needed-by", &Rule::needed_by},
    {"instead", &Rule::instead},
});
constexpr auto kSwitches = std::to_array<Field<bool Rule::*>>({
    {"brief", &Rule::brief},
    {"may-open", &Rule::may_open},
    {"lists-add-up", &Rule::lists_add_up},
});
constexpr auto kTables = std::to_array<Field<Node Rule::*>>(
    {{"set", &Rule::set}, {"with-login", &Rule::with_login}, {"adopt", &Rule::adopt}});

template <class T, std::size_t N>
const T* meaning_of(const std::array<Field<T>, N>& fields, std::string_view name) {
  const auto* found = std::ranges::find(fields, name, &Field<T>::name);
  return found == fields.end() ? nullptr : &found->meaning;
}

Failure unknown_field(const std::string& name) {
  std::vector<std::string_view> known{"format"};
  const auto add = [&](const auto& fields) {
    for (const auto& field : fields) known.push_back(field.name);
  };
  add(kTreatments), add(kTexts), add(kSwitches), add(kTables);
  return fail(Code::invalid_config, cat("unknown key \"", name, '"', policy::likely_intent(name, known)));
}

Result<> read_field(Rule& rule, const Node& field) {
  const auto expected = [&](std::string_view what) {
    return fail(Code::invalid_config, cat('"', field.key, "\": expected ", what));
  };
  if (const auto* treatment = meaning_of(kTreatments, field.key)) {
    for (const Node& item : field.kind == Node::Kind::list ? std::span(field.children) : std::span(&field, 1)) {
      if (item.kind != Node::Kind::text) return expected("a string, or a list of them");
      rule.patterns.add(item.text, *treatment);
    }
  } else if (const auto* text = meaning_of(kTexts, field.key)) {
    if (field.kind != Node::Kind::text) return expected("a string");
    rule.** text = field.text;
  } else if (const auto* on = meaning_of(kSwitches, field.key)) {
    if (field.kind != Node::Kind::literal || !is_listed("true false", field.text)) return expected("true or false");
    rule.** on = field.text == "true";
  } else if (const auto* table = meaning_of(kTables, field.key)) {
    if (field.kind != Node::Kind::table) return expected("an object in { }");
    (rule.**table).children = field.children;
  } else if (field.key == "format") {
    rule.format = find_format(field.text);
    if (rule.format == nullptr) return expected("json, toml, yaml, xml, ini, python-ini, properties or words");
  } else {
    return unknown_field(field.key);
  }
  return {};
}

// npm spells a list's key with brackets, and Yarn may put a key in quotes.
std::string folded(std::string_view key) {
  std::string name = ascii_lower(unquoted(key));
  std::erase_if(name, [](char c) { return c == '_' || c == '-'; });
  if (name.ends_with("[]")) name.resize(name.size() - 2);
  return name;
}

std::ptrdiff_t weight_of(const Pattern& pattern) {
  std::ptrdiff_t weight = 0;
  for (const std::string& key : pattern.keys) weight += std::ssize(key) - 2 * std::ranges::count(key, '*');
  return weight;
}

}  // namespace

void Patterns::add(std::string_view patterns, Treatment treatment) {
  for (const std::string_view spelled : split(patterns, ' ')) {
    Pattern& pattern = list_.emplace_back(Pattern{{}, treatment});
    for (const std::string_view key : split(spelled, '/')) pattern.keys.push_back(folded(key));
  }
}

Patterns::Match Patterns::match(std::span<const std::string> path, std::string_view root) const {
  std::vector<std::string> keys;
  for (const std::string& key : path) keys.push_back(key == root ? "$root" : folded(key));
  const auto fits = [](const std::string& key, const std::string& glob) {
    if (glob.find('*') == std::string::npos) return key == glob;
    return !key.empty() && (glob[0] == '*' || glob[0] == key[0]) && ::fnmatch(glob.c_str(), key.c_str(), 0) == 0;
  };
  Match match;
  const Pattern* best = nullptr;
  for (const Pattern& pattern : list_) {
    if (pattern.keys.size() < keys.size() || !std::equal(keys.begin(), keys.end(), pattern.keys.begin(), fits))
      continue;
    if (pattern.keys.size() > keys.size()) {
      match.goes_deeper = true;
    } else if (best == nullptr || weight_of(pattern) > weight_of(*best)) {
      best = &pattern;
    }
  }
  if (best != nullptr) {
    match.exact = &best->treatment;
    match.by_name = best->keys.back().find('*') == std::string::npos;
  }
  return match;
}

bool Patterns::has(Treatment treatment) const { return std::ranges::count(list_, treatment, &Pattern::treatment) > 0; }

Result<Rule> Rule::parse(std::string_view json) {
  const Node fields = TRY(parse_json(json));
  if (fields.kind != Node::Kind::table) return fail(Code::invalid_config, "expected an object in { }");
  Rule rule;
  for (const Node& field : fields.children) TRY(read_field(rule, field));
  if (rule.format == nullptr && (!rule.patterns.empty() || !rule.set.children.empty())) {
    return fail(Code::invalid_config, "a file whose keys are named needs a \"format\"");
  }
  return rule;
}

}  // namespace beneath::carry
