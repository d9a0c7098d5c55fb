#pragma once

#include <string>
#include <string_view>
#include <vector>

// A typed line as a shell would split it, so that one way of quoting serves commands and slash commands alike.
namespace beneath::console {

struct Words {
  std::vector<std::string> list;  // Without their quotes. The last is the one being typed, and may be empty.
  char open_quote = 0;
};

// Knows '...', "...", $'\xNN', backslashes and a leading ~, which stands for `home` if that is given. Words end at a
// space or one of `separators`.
Words split_words(std::string_view line, std::string_view home = {}, std::string_view separators = {});

// What to type, inside `open_quote` or none, to add `text` to a word. It holds no control character or invalid UTF-8.
std::string typed_form(std::string_view text, char open_quote);

// The longest start that all of `texts` share, in whole characters.
std::string_view common_start(const std::vector<std::string>& texts);

}  // namespace beneath::console
