#include <yaml.h>

#include <memory>

#include "common/base/text.hpp"
#include "launcher/policy/carry/document.hpp"

namespace beneath::carry {
namespace {

// Aliases can make a small file stand for a huge tree.
constexpr std::size_t kMaxNodes = 100000;

Node scalar_of(const yaml_node_t& source) {
  std::string text(reinterpret_cast<const char*>(source.data.scalar.value), source.data.scalar.length);
  if (source.data.scalar.style != YAML_PLAIN_SCALAR_STYLE) return {Node::Kind::text, {}, std::move(text)};
  if (text.empty() || text == "~") text = "null";
  const bool is_literal = is_listed("true false yes no on off null", ascii_lower(text)) ||
                          text.find_first_not_of("0123456789.") == std::string::npos;
  return {is_literal ? Node::Kind::literal : Node::Kind::text, {}, std::move(text)};
}

Result<Node> convert(yaml_document_t& document, int index, std::size_t depth, std::size_t& count) {
  if (depth > kMaxDepth || ++count > kMaxNodes) return fail(Code::too_large, "it is too large or nested too deeply");
  const yaml_node_t& source = *::yaml_document_get_node(&document, index);
  if (source.type == YAML_SCALAR_NODE) return scalar_of(source);
  Node node;
  if (source.type == YAML_SEQUENCE_NODE) {
    node.kind = Node::Kind::list;
    for (const auto* item = source.data.sequence.items.start; item != source.data.sequence.items.top; ++item) {
      node.children.push_back(TRY(convert(document, *item, depth + 1, count)));
    }
    return node;
  }
  Node merged;
  for (const auto* pair = source.data.mapping.pairs.start; pair != source.data.mapping.pairs.top; ++pair) {
    Node child = TRY(convert(document, pair->value, depth + 1, count));
    child.key = TRY(convert(document, pair->key, depth + 1, count)).text;
    if (child.key == "<<" && child.kind == Node::Kind::table) {
      overlay(merged, child);
    } else {
      node.children.push_back(std::move(child));
    }
  }
  for (Node& child : merged.children) {
    if (node.find(child.key) == nullptr) node.children.push_back(std::move(child));
  }
  return node;
}

void write(std::string& out, const Node& parent, std::size_t depth) {
  for (const Node& node : parent.children) {
    out.append(2 * depth, ' ');
    out += parent.kind == Node::Kind::list ? "-" : in_double_quotes(node.key) + ':';
    if (node.is_scalar()) out += ' ' + (node.kind == Node::Kind::text ? in_double_quotes(node.text) : node.text);
    if (!node.is_scalar() && node.children.empty()) out += node.kind == Node::Kind::list ? " []" : " {}";
    out += '\n';
    write(out, node, depth + 1);
  }
}

}  // namespace

Result<Node> parse_yaml(std::string_view text) {
  yaml_parser_t parser;
  if (::yaml_parser_initialize(&parser) == 0) return fail_errno("YAML", ENOMEM);
  const std::unique_ptr<yaml_parser_t, void (*)(yaml_parser_t*)> parser_owner(&parser, ::yaml_parser_delete);
  ::yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  yaml_document_t document;
  if (::yaml_parser_load(&parser, &document) == 0) return syntax_error(parser.problem_mark.line + 1);
  const std::unique_ptr<yaml_document_t, void (*)(yaml_document_t*)> owner(&document, ::yaml_document_delete);
  std::size_t count = 0;
  return ::yaml_document_get_root_node(&document) == nullptr ? Node{} : convert(document, 1, 0, count);
}

std::string write_yaml(const Node& top) {
  std::string out;
  write(out, top, 0);
  return out.empty() ? "{}\n" : out;
}

}  // namespace beneath::carry
