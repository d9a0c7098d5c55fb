#pragma once

#include <charconv>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace beneath {

void append(std::string& out, std::string_view part);
void append(std::string& out, char part);
[[gnu::noinline]] void append(std::string& out, std::integral auto part) { out += std::to_string(part); }

template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

// The whole of `text` as a number, or nothing.
template <std::integral T>
std::optional<T> parse_number(std::string_view text, int base = 10) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

// The non-empty pieces between separators.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
// Whether `word` is one of the space-separated `patterns`, each of which may end in `*`.
bool is_listed(std::string_view patterns, std::string_view word);
// The same, quicker for many words.
bool is_listed(const std::vector<std::string_view>& patterns, std::string_view word);
std::string_view trim(std::string_view text);
std::string ascii_lower(std::string_view text);

// The length of the valid UTF-8 character that starts `text`, or 0.
std::size_t utf8_length(std::string_view text);
// Each stray byte becomes U+FFFD. Returns whether there was one.
bool make_valid_utf8(std::string& text);
// At most `limit` bytes, ending on a character boundary.
std::string_view clip(std::string_view text, std::size_t limit);
// Safe for a terminal: control characters, bidirectional overrides and invalid UTF-8 become \xNN, except for the
// ASCII characters in `keep`.
std::string printable(std::string_view text, std::string_view keep = {});
// One word for a POSIX shell, quoted only if it needs to be.
std::string shell_quote(std::string_view text);

}  // namespace beneath
