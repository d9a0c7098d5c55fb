#include "common/base/text.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace beneath {
namespace {

bool moves_the_cursor(std::string_view character) {
  const auto first = static_cast<unsigned char>(character[0]);
  if (character.size() == 1) return first < 0x20 || first == 0x7f;
  if (first == 0xc2) return static_cast<unsigned char>(character[1]) < 0xa0;
  if (first != 0xe2) return false;
  const auto tail = static_cast<unsigned char>(character[1]) << 8 | static_cast<unsigned char>(character[2]);
  return (tail >= 0x80aa && tail <= 0x80ae) || (tail >= 0x81a6 && tail <= 0x81a9);
}

std::size_t valid_prefix(std::string_view text) {
  std::size_t at = 0;
  while (at < text.size()) {
    std::uint64_t word = ~0ULL;
    if (at + sizeof word <= text.size()) std::memcpy(&word, text.data() + at, sizeof word);
    const std::size_t length = (word & 0x8080808080808080) == 0 ? sizeof word : utf8_length(text.substr(at));
    if (length == 0) break;
    at += length;
  }
  return at;
}

}  // namespace

void append(std::string& out, std::string_view part) { out += part; }
void append(std::string& out, char part) { out += part; }

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  pieces.reserve(8);
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    if (end > 0) pieces.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

bool is_listed(std::string_view patterns, std::string_view word) { return is_listed(split(patterns, ' '), word); }

bool is_listed(const std::vector<std::string_view>& patterns, std::string_view word) {
  return !word.empty() && std::ranges::any_of(patterns, [word](std::string_view pattern) {
    if (pattern[0] != word[0]) return pattern == "*";
    return pattern.ends_with('*') ? word.starts_with(pattern.substr(0, pattern.size() - 1)) : word == pattern;
  });
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string out;
  for (const std::string& part : parts) {
    if (&part != parts.data()) out += separator;
    out += part;
  }
  return out;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string ascii_lower(std::string_view text) {
  std::string out(text);
  for (char& c : out) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return out;
}

std::size_t utf8_length(std::string_view text) {
  if (text.empty()) return 0;
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return 1;
  if (byte(0) < 0xc2 || byte(0) > 0xf4) return 0;
  const std::size_t length = byte(0) < 0xe0 ? 2 : byte(0) < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  const int low = byte(0) == 0xe0 ? 0xa0 : byte(0) == 0xf0 ? 0x90 : 0x80;
  const int high = byte(0) == 0xed ? 0x9f : byte(0) == 0xf4 ? 0x8f : 0xbf;
  if (byte(1) < low || byte(1) > high) return 0;
  for (std::size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
  }
  return length;
}

bool make_valid_utf8(std::string& text) {
  std::string_view rest = text;
  std::size_t valid = valid_prefix(rest);
  if (valid == rest.size()) return false;
  std::string out;
  for (; valid < rest.size(); valid = valid_prefix(rest)) {
    out.append(rest.substr(0, valid)).append("\xef\xbf\xbd");
    rest.remove_prefix(valid + 1);
  }
  text = std::move(out.append(rest));
  return true;
}

std::string_view clip(std::string_view text, std::size_t limit) {
  if (text.size() <= limit) return text;
  for (int back = 0; back < 3 && limit > 0 && (text[limit] & 0xc0) == 0x80; ++back) --limit;
  return text.substr(0, limit);
}

std::string printable(std::string_view text, std::string_view keep) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out;
  while (!text.empty()) {
    const std::size_t length = utf8_length(text);
    const std::string_view character = text.substr(0, std::max<std::size_t>(length, 1));
    text.remove_prefix(character.size());
    if (length > 0 && (!moves_the_cursor(character) || keep.find(character) != std::string_view::npos)) {
      out += character;
      continue;
    }
    for (const unsigned char byte : character) out += cat("\\x", kDigits[byte >> 4], kDigits[byte & 15]);
  }
  return out;
}

std::string shell_quote(std::string_view text) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:=@,+%";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos) return std::string(text);
  std::string out = "'";
  for (const char c : text) out += c == '\'' ? std::string_view("'\\''") : std::string_view(&c, 1);
  return out + "'";
}

}  // namespace beneath
