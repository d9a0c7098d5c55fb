#include <expat.h>

#include <memory>

#include "common/base/text.hpp"
#include "launcher/policy/carry/document.hpp"

namespace beneath::carry {
namespace {

struct Reader {
  XML_Parser parser;
  Node top;
  std::vector<Node*> open{&top};
};

void start_element(void* data, const char* name, const char** /*attributes*/) {
  Reader& reader = *static_cast<Reader*>(data);
  reader.open.push_back(&reader.open.back()->children.emplace_back(Node{Node::Kind::table, name}));
  if (reader.open.size() > kMaxDepth) ::XML_StopParser(reader.parser, XML_FALSE);
}

void end_element(void* data, const char* /*name*/) {
  Reader& reader = *static_cast<Reader*>(data);
  Node& node = *reader.open.back();
  node.text = node.children.empty() ? std::string(trim(node.text)) : "";
  if (!node.text.empty()) node.kind = Node::Kind::text;
  reader.open.pop_back();
}

void add_text(void* data, const char* text, int length) {
  static_cast<Reader*>(data)->open.back()->text.append(text, static_cast<std::size_t>(length));
}

void write(std::string& out, const Node& parent, std::size_t depth) {
  for (const Node& node : parent.children) {
    out.append(2 * depth, ' ').append(cat('<', node.key, '>'));
    for (const char c : node.text) out += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : cat(c);
    if (!node.children.empty()) {
      out += '\n';
      write(out, node, depth + 1);
      out.append(2 * depth, ' ');
    }
    out += cat("</", node.key, ">\n");
  }
}

}  // namespace

Result<Node> parse_xml(std::string_view text) {
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(::XML_ParserCreate(nullptr), ::XML_ParserFree);
  if (!parser) return fail_errno("XML", ENOMEM);
  Reader reader{parser.get()};
  ::XML_SetUserData(parser.get(), &reader);
  ::XML_SetElementHandler(parser.get(), start_element, end_element);
  ::XML_SetCharacterDataHandler(parser.get(), add_text);
  if (::XML_Parse(parser.get(), text.data(), static_cast<int>(text.size()), XML_TRUE) != XML_STATUS_OK) {
    return syntax_error(::XML_GetCurrentLineNumber(parser.get()));
  }
  return std::move(reader.top);
}

std::string write_xml(const Node& top) {
  std::string out;
  write(out, top, 0);
  return out;
}

}  // namespace beneath::carry
