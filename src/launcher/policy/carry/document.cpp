#include "launcher/policy/carry/document.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"

namespace beneath::carry {
namespace {

constexpr auto kFormats = std::to_array<Format>({
    {"json", parse_json, write_json},
    {"toml", parse_toml, write_toml},
    {"yaml", parse_yaml, write_yaml},
    {"xml", parse_xml, write_xml},
    {"ini", parse_ini, write_ini},
    {"python-ini", parse_python_ini, write_ini},
    {"properties", parse_properties, write_ini},
    {"words", parse_words, write_words},
});

}  // namespace

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(children.rbegin(), children.rend(), name, &Node::key);
  return found == children.rend() ? nullptr : &*found;
}

const Format* find_format(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &Format::name);
  return found == kFormats.end() ? nullptr : found;
}

Result<Node> parse(const Format& format, std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (text.find('\0') != std::string_view::npos) {
    return fail(Code::invalid_config, "it holds NUL bytes, as UTF-16 does; save it as UTF-8");
  }
  if (trim(text).empty()) return Node{};
  Node top = TRY(format.parse(text));
  if (top.kind != Node::Kind::table) return fail(Code::invalid_config, "it is not a table of settings");
  return top;
}

Failure syntax_error(std::size_t line) { return fail(Code::invalid_config, cat("line ", line, " cannot be parsed")); }

void overlay(Node& lower, const Node& upper) {
  if (upper.kind == Node::Kind::list && lower.is_scalar()) {
    lower = {Node::Kind::list, lower.key, {}, {{lower.kind, {}, lower.text}}};
  }
  if (lower.kind != upper.kind || upper.is_scalar()) {
    lower = upper;
    return;
  }
  // Only what was there before, since a key of `upper` may repeat.
  const auto known = static_cast<std::ptrdiff_t>(lower.children.size());
  for (const Node& child : upper.children) {
    const auto end = lower.children.begin() + known;
    const auto same = std::find_if(lower.children.begin(), end, [&](const Node& other) {
      return upper.kind == Node::Kind::list ? other == child : other.key == child.key;
    });
    if (same == end) {
      lower.children.push_back(child);
    } else {
      overlay(*same, child);
    }
  }
}

}  // namespace beneath::carry
