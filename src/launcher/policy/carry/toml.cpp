// The library asserts on some malformed input, which it otherwise reports.
#define TOML_ASSERT(condition) static_cast<void>(0)
#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
// Those of TOML 1.1, which Cargo and uv accept.
#define TOML_ENABLE_UNRELEASED_FEATURES 1
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "common/base/text.hpp"
#include "launcher/policy/carry/document.hpp"

namespace beneath::carry {
namespace {

std::string spell_number(double value) {
  std::array<char, 32> digits{};
  std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

Result<Node> convert(const toml::node& source, std::size_t depth) {
  if (depth > kMaxDepth) return fail(Code::invalid_config, "it is nested too deeply");
  if (const auto* text = source.as_string()) return Node{Node::Kind::text, {}, text->get()};
  if (const auto* on = source.as_boolean()) return Node{Node::Kind::literal, {}, on->get() ? "true" : "false"};
  if (const auto* whole = source.as_integer()) return Node{Node::Kind::literal, {}, cat(whole->get())};
  if (const auto* real = source.as_floating_point()) return Node{Node::Kind::literal, {}, spell_number(real->get())};
  Node node;
  if (const auto* list = source.as_array()) {
    node.kind = Node::Kind::list;
    for (const toml::node& item : *list) node.children.push_back(TRY(convert(item, depth + 1)));
    return node;
  }
  if (const auto* table = source.as_table()) {
    for (const auto& [key, value] : *table) {
      node.children.push_back(TRY(convert(value, depth + 1)));
      node.children.back().key = key.str();
    }
    return node;
  }
  std::ostringstream time;
  if (const auto* day = source.as_date()) time << day->get();
  if (const auto* hour = source.as_time()) time << hour->get();
  if (const auto* moment = source.as_date_time()) time << moment->get();
  return Node{Node::Kind::literal, {}, time.str()};
}

std::string spell_key(const std::string& key) {
  const auto is_bare = [](unsigned char c) { return c < 0x80 && (std::isalnum(c) != 0 || c == '-' || c == '_'); };
  return !key.empty() && std::ranges::all_of(key, is_bare) ? key : in_double_quotes(key);
}

std::string spell_value(const Node& node) {
  if (node.is_scalar()) return node.kind == Node::Kind::text ? in_double_quotes(node.text) : node.text;
  const bool is_table = node.kind == Node::Kind::table;
  std::vector<std::string> items;
  items.reserve(node.children.size());
  for (const Node& child : node.children) {
    items.push_back(cat(is_table ? spell_key(child.key) + " = " : "", spell_value(child)));
  }
  return cat(is_table ? '{' : '[', join(items, ", "), is_table ? '}' : ']');
}

void write_table(std::string& out, const Node& table, const std::string& path) {
  for (const Node& child : table.children) {
    if (child.kind != Node::Kind::table) out += cat(spell_key(child.key), " = ", spell_value(child), '\n');
  }
  for (const Node& child : table.children) {
    if (child.kind != Node::Kind::table) continue;
    const std::string name = path + spell_key(child.key);
    out += cat("\n[", name, "]\n");
    write_table(out, child, name + '.');
  }
}

}  // namespace

Result<Node> parse_toml(std::string_view text) {
  // The library recurses once for each part of a dotted key, with no limit.
  constexpr std::ptrdiff_t kMaxDots = 10000;
  if (std::ranges::count(text, '.') > kMaxDots) return fail(Code::too_large, cat("it has over ", kMaxDots, " dots"));
  const toml::parse_result parsed = toml::parse(text);
  if (!parsed) return syntax_error(parsed.error().source().begin.line);
  return convert(parsed.table(), 0);
}

std::string write_toml(const Node& top) {
  std::string out;
  write_table(out, top, "");
  return out;
}

}  // namespace beneath::carry
