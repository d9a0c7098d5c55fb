#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/base/text.hpp"
#include "launcher/policy/carry/document.hpp"

namespace beneath::carry {
namespace {

using Json = nlohmann::json;

// The library's events, turned into a tree that keeps the order of keys and the spelling of numbers.
struct Builder {
  bool add(Node::Kind kind, std::string text = {}) {
    Node node{kind, std::exchange(next_key, {}), std::move(text)};
    Node& placed = open.empty() ? top = std::move(node) : open.back()->children.emplace_back(std::move(node));
    if (!placed.is_scalar()) open.push_back(&placed);
    return open.size() <= kMaxDepth;
  }
  bool close() {
    open.pop_back();
    return true;
  }

  bool null() { return add(Node::Kind::literal, "null"); }
  bool boolean(bool value) { return add(Node::Kind::literal, value ? "true" : "false"); }
  bool number_integer(Json::number_integer_t value) { return add(Node::Kind::literal, cat(value)); }
  bool number_unsigned(Json::number_unsigned_t value) { return add(Node::Kind::literal, cat(value)); }
  bool number_float(double /*value*/, const std::string& text) { return add(Node::Kind::literal, text); }
  bool string(std::string& text) { return add(Node::Kind::text, text); }
  static bool binary(Json::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t /*count*/) { return add(Node::Kind::table); }
  bool start_array(std::size_t /*count*/) { return add(Node::Kind::list); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool key(std::string& name) {
    next_key = name;
    return true;
  }
  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& /*error*/) {
    failed_at = position;
    return false;
  }

  Node top;
  std::vector<Node*> open;
  std::string next_key;
  std::size_t failed_at = 0;
};

// The library knows comments, but not these.
void blank_trailing_commas(std::string& text) {
  std::size_t comma = std::string::npos;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '/') {
      const bool block = text[at + 1] == '*';
      at = std::min(text.find(block ? "*/" : "\n", at + 2), text.size()) + (block ? 1 : 0);
    } else if (c > ' ') {
      if ((c == '}' || c == ']') && comma != std::string::npos) text[comma] = ' ';
      comma = c == ',' ? at : std::string::npos;
      if (c != '"') continue;
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    }
  }
}

void write(std::string& out, const Node& node, std::size_t depth) {
  if (node.is_scalar()) {
    out += node.kind == Node::Kind::text ? in_double_quotes(node.text) : node.text;
    return;
  }
  const bool is_table = node.kind == Node::Kind::table;
  out += is_table ? '{' : '[';
  for (const Node& child : node.children) {
    out += &child == node.children.data() ? "\n" : ",\n";
    out.append(2 * depth + 2, ' ');
    if (is_table) out += in_double_quotes(child.key) + ": ";
    write(out, child, depth + 1);
  }
  if (!node.children.empty()) out.append("\n").append(2 * depth, ' ');
  out += is_table ? '}' : ']';
}

}  // namespace

Result<Node> parse_json(std::string_view text) {
  std::string plain(text);
  blank_trailing_commas(plain);
  Builder builder;
  if (Json::sax_parse(plain, &builder, Json::input_format_t::json, true, true)) return std::move(builder.top);
  if (builder.open.size() > kMaxDepth) return fail(Code::invalid_config, "it is nested too deeply");
  return syntax_error(1 + std::ranges::count(text.substr(0, builder.failed_at - 1), '\n'));
}

std::string write_json(const Node& top) {
  std::string out;
  write(out, top, 0);
  return out + '\n';
}

std::string in_double_quotes(std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string out = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') out += '\\';
    if (c == '\n') {
      out += "\\n";
    } else if (byte < ' ' || byte == 0x7f) {
      out += cat("\\u00", kHex[byte >> 4], kHex[byte & 15]);
    } else {
      out += c;
    }
  }
  return out + '"';
}

}  // namespace beneath::carry
