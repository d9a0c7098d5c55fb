// The formats with a setting on each line. No library reads these as their own programs do.

#include <algorithm>

#include "common/base/text.hpp"
#include "launcher/policy/carry/document.hpp"

namespace beneath::carry {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t'; }

std::string_view without_comment(std::string_view line, std::string_view marks) {
  bool in_quotes = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    in_quotes ^= line[at] == '"';
    const bool starts_word = at == 0 || is_blank(line[at - 1]);
    if (!in_quotes && starts_word && marks.find(line[at]) != std::string_view::npos) return trim(line.substr(0, at));
  }
  return trim(line);
}

// A line with no value could be anything, so it gets no key and is never on an allowlist.
Node setting_of(std::string_view line, std::string_view separators) {
  const std::size_t key_end = line.starts_with('"') ? line.find('"', 1) : 0;
  const std::size_t at = line.find_first_of(separators, key_end);
  if (at == std::string_view::npos) return {Node::Kind::text, {}, std::string(line)};
  std::string_view value = trim(line.substr(at + 1));
  if (is_blank(line[at]) && !value.empty() && separators.find(value[0]) != std::string_view::npos) {
    value = trim(value.substr(1));
  }
  return {Node::Kind::text, std::string(trim(line.substr(0, at))), std::string(value)};
}

// The section that a line opens, or null.
Node* open_section(Node& top, std::string_view line) {
  if (!line.starts_with('[') || !line.ends_with(']')) return nullptr;
  return &top.children.emplace_back(Node{Node::Kind::table, std::string(trim(line.substr(1, line.size() - 2)))});
}

}  // namespace

Result<Node> parse_ini(std::string_view text) {
  Node top;
  Node* section = &top;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = without_comment(whole, "#;");
    if (Node* opened = open_section(top, line)) {
      section = opened;
    } else if (is_listed("ignore-scripts offline strict-ssl engine-strict save-exact", line)) {
      section->children.push_back({Node::Kind::text, std::string(line), "true"});  // To npm a bare name is "true".
    } else if (!line.empty()) {
      section->children.push_back(setting_of(line, "="));
    }
  }
  return top;
}

Result<Node> parse_python_ini(std::string_view text) {
  Node top;
  Node* section = &top;
  std::size_t key_indent = std::string_view::npos;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = without_comment(whole, "#;");
    if (line.empty()) continue;
    const std::size_t indent = whole.find_first_not_of(" \t");
    if (indent > key_indent) {
      section->children.back().text += cat("\n  ", line);
    } else if (Node* opened = open_section(top, line)) {
      section = opened;
      key_indent = std::string_view::npos;
    } else {
      section->children.push_back(setting_of(line, "=:"));
      key_indent = indent;
    }
  }
  return top;
}

Result<Node> parse_properties(std::string_view text) {
  Node top;
  std::string setting;
  const auto finish = [&] {
    Node& node = top.children.emplace_back(setting_of(std::exchange(setting, {}), "=: \t"));
    // These need no escape in a value, and with one a URL would not be known for what it is.
    for (const std::string_view escape : {"\\:", "\\=", "\\/"}) {
      for (std::size_t at = 0; (at = node.text.find(escape, at)) != std::string::npos;) node.text.erase(at, 1);
    }
  };
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = trim(whole);
    if (setting.empty() && (line.empty() || line[0] == '#' || line[0] == '!')) continue;
    const bool goes_on = (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
    setting += line.substr(0, line.size() - (goes_on ? 1 : 0));
    if (!goes_on) finish();
  }
  if (!setting.empty()) finish();
  return top;
}

std::string write_ini(const Node& top) {
  std::string out;
  for (const Node& node : top.children) {
    if (node.is_scalar()) out += cat(node.key, '=', node.text, '\n');
  }
  for (const Node& node : top.children) {
    if (!node.is_scalar()) out += cat('[', node.key, "]\n", write_ini(node));
  }
  return out;
}

Result<Node> parse_words(std::string_view text) {
  Node top;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = without_comment(whole, "#");
    if (!line.empty()) top.children.push_back(setting_of(line, " \t="));
  }
  return top;
}

std::string write_words(const Node& top) {
  std::string out;
  for (const Node& node : top.children) out += cat(node.key, ' ', node.text, '\n');
  return out;
}

std::string_view unquoted(std::string_view text) {
  const bool has_quotes = text.size() > 1 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return has_quotes ? text.substr(1, text.size() - 2) : text;
}

}  // namespace beneath::carry
