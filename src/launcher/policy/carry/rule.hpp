#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/policy/carry/document.hpp"

// One entry of a table in settings/, or of a profile's own. docs/settings.md describes the fields.
namespace beneath::carry {

// An entry whose rule is parsed only once one of its places turns out to exist.
struct Entry {
  std::string_view table;
  std::string_view places;  // With spaces between.
  std::string_view rule;    // JSON
};

enum class Treatment : std::uint8_t {
  unlisted,     // Left out and mentioned, unless it is a switch.
  omit,         // Left out and mentioned.
  skip,         // Left out, and not missed.
  keep,         // Carried, less any credential in its value.
  command,      // The same, and the paths in it are made to lead where they did.
  permission,   // The same, and what it says of "~" is said of the real home too.
  reference,    // Carried only as a switch, a small number or the name of a variable that is passed in.
  certificate,  // Carried, and the file that it names is opened.
  own,          // Not carried. What the program stored there inside stays.
};

struct Pattern {
  std::vector<std::string> keys;  // Globs, from the top down.
  Treatment treatment;
};

// The patterns of one kind of file. Keys match whatever their case, and without regard to "-" and "_".
class Patterns {
 public:
  void add(std::string_view patterns, Treatment treatment);

  struct Match {
    const Treatment* exact = nullptr;  // That of the most particular pattern for this very path.
    bool by_name = false;              // That pattern spells the last key out.
    bool goes_deeper = false;
  };
  // "$ROOT" in a pattern stands for `root`.
  Match match(std::span<const std::string> path, std::string_view root) const;
  bool has(Treatment treatment) const;
  bool empty() const { return list_.empty(); }

 private:
  std::vector<Pattern> list_;
};

struct Rule {
  static Result<Rule> parse(std::string_view json);

  const Format* format = nullptr;  // Null for text.
  Patterns patterns;
  std::string otherwise;  // A second place to look, from the home.
  std::string comment;    // In text, what starts a line that is to go.
  std::string left_out;   // If set, nothing is carried, and this says what the user has there.
  bool brief = false;
  Node set;
  Node with_login;
  Node adopt;  // For each protected file's name, the keys to take from what was refused there.
  // For files outside the home's copy, which programs look for by a fixed path.
  std::string needed_by;
  std::string instead;  // NAME=VALUE
  bool may_open = false;
  bool lists_add_up = false;
};

}  // namespace beneath::carry
