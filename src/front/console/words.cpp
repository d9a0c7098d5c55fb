#include "front/console/words.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "common/base/text.hpp"

namespace beneath::console {
namespace {

bool among(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

constexpr std::string_view kSpecialInDoubleQuotes = "\"\\$`";

}  // namespace

Words split_words(std::string_view line, std::string_view home, std::string_view separators) {
  Words words{{""}};
  char& quote = words.open_quote;  // '$' inside $'...'.
  bool begun = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const std::string_view rest = line.substr(i);
    const char c = line[i];
    if (quote == 0 && (among(c, " \t") || among(c, separators))) {
      if (std::exchange(begun, false)) words.list.emplace_back();
      continue;
    }
    std::string& word = words.list.back();
    if (quote != 0 && c == (quote == '$' ? '\'' : quote)) {
      quote = 0;
    } else if (quote == 0 && (among(c, "'\"") || rest.starts_with("$'"))) {
      quote = c;
      i += c == '$' ? 1 : 0;
    } else if (quote == '$' && rest.starts_with("\\x") && parse_number<std::uint8_t>(rest.substr(2, 2), 16)) {
      word += static_cast<char>(*parse_number<std::uint8_t>(rest.substr(2, 2), 16));
      i += 3;
    } else if (c == '\\' && rest.size() > 1 && quote != '\'' &&
               (quote != '"' || among(rest[1], kSpecialInDoubleQuotes))) {
      word += line[++i];
    } else if (c == '~' && !begun && !home.empty() && (rest.size() == 1 || among(rest[1], "/ "))) {
      word = home;
    } else {
      word += c;
    }
    begun = true;
  }
  if (quote == '$') quote = '\'';
  return words;
}

std::string typed_form(std::string_view text, char open_quote) {
  const std::string reopen(open_quote == 0 ? 0 : 1, open_quote);
  std::string typed;
  while (!text.empty()) {
    const std::string_view character = text.substr(0, std::max<std::size_t>(utf8_length(text), 1));
    text.remove_prefix(character.size());
    if (const std::string shown = printable(character); shown != character) {
      typed += cat(reopen, "$'", shown, '\'', reopen);
    } else if (character.size() > 1 || shell_quote(character) == character || (open_quote != 0 && character == " ")) {
      typed += character;
    } else {
      typed += cat(reopen, '\\', character, reopen);
    }
  }
  return typed;
}

std::string_view common_start(const std::vector<std::string>& texts) {
  if (texts.empty()) return {};
  const std::string_view first = texts.front();
  std::size_t length = 0;
  while (length < first.size()) {
    const std::string_view longer =
        first.substr(0, length + std::max<std::size_t>(utf8_length(first.substr(length)), 1));
    if (!std::ranges::all_of(texts, [&](const std::string& text) { return text.starts_with(longer); })) break;
    length = longer.size();
  }
  return first.substr(0, length);
}

}  // namespace beneath::console
