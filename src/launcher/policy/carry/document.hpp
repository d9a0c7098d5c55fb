#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"

// Settings files of every format, as one kind of tree. Comments are not kept.
namespace beneath::carry {

struct Node {
  enum class Kind : std::uint8_t {
    table,
    list,
    text,
    literal,  // A number, a boolean or the like, which is written without quotes.
  };
  Kind kind = Kind::table;
  std::string key;  // Empty in a list. In some formats a key can repeat.
  std::string text;
  std::vector<Node> children;

  bool is_scalar() const { return kind == Kind::text || kind == Kind::literal; }
  // The last child with that key, or null.
  const Node* find(std::string_view name) const;
  bool operator==(const Node&) const = default;
};

constexpr std::size_t kMaxDepth = 64;

struct Format {
  std::string_view name;
  // An error names the place and never quotes the text, which may be a credential.
  Result<Node> (*parse)(std::string_view text);
  std::string (*write)(const Node& top);
};

// Null if there is none of that name.
const Format* find_format(std::string_view name);
// Takes a byte order mark and CRLF too, and an empty file as an empty table.
Result<Node> parse(const Format& format, std::string_view text);
Failure syntax_error(std::size_t line);

// Adds `upper` to `lower`. Tables are merged and lists joined; otherwise `upper` wins.
void overlay(Node& lower, const Node& upper);

// With comments and trailing commas.
Result<Node> parse_json(std::string_view text);
std::string write_json(const Node& top);
// In double quotes, as JSON, TOML and YAML all read it.
std::string in_double_quotes(std::string_view text);

Result<Node> parse_toml(std::string_view text);
std::string write_toml(const Node& top);
Result<Node> parse_yaml(std::string_view text);
std::string write_yaml(const Node& top);
// Without attributes.
Result<Node> parse_xml(std::string_view text);
std::string write_xml(const Node& top);

// Formats with a setting on each line. A value keeps its quotes.
Result<Node> parse_ini(std::string_view text);  // npm's, git's and Go's
Result<Node> parse_python_ini(std::string_view text);
Result<Node> parse_properties(std::string_view text);
std::string write_ini(const Node& top);
Result<Node> parse_words(std::string_view text);  // ssh's and Yarn 1's
std::string write_words(const Node& top);
std::string_view unquoted(std::string_view text);

}  // namespace beneath::carry
