#include "common/git/config.hpp"

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath::git {
namespace {

// Every key repeats its section's name, so a small file could otherwise take any amount of memory.
constexpr std::size_t kMaxKeyBytes = 4 * kMaxConfigBytes;

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_key_character(char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '-'; }
bool starts_comment(char c) { return c == '#' || c == ';'; }

class Parser {
 public:
  Parser(std::string_view text, InnerBlanks blanks) : text_(text), blanks_(blanks) {}

  Result<std::vector<ConfigEntry>> run() {
    constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
    if (text_.starts_with(kByteOrderMark)) position_ = kByteOrderMark.size();
    std::vector<ConfigEntry> entries;
    std::string prefix;
    std::size_t key_bytes = 0;
    while (position_ < text_.size()) {
      const char c = next();
      if (starts_comment(c)) {
        skip_line();
      } else if (c == '[') {
        prefix = TRY(section()) + '.';
      } else if (is_letter(c)) {
        entries.push_back(TRY(entry(prefix, c)));
        key_bytes += entries.back().key.size();
        if (key_bytes > kMaxKeyBytes) return fail(Code::too_large, "the git config has too many long keys");
      } else if (c != '\n' && !is_blank(c)) {
        return malformed("a key must start with a letter");
      }
    }
    return entries;
  }

 private:
  // CRLF and the end of the text both read as a newline.
  char next() {
    if (position_ == text_.size()) return '\n';
    if (text_.substr(position_).starts_with("\r\n")) ++position_;
    return text_[position_++];
  }

  void skip_line() {
    while (next() != '\n') {
    }
  }

  Failure malformed(std::string_view why) const {
    const auto line = std::ranges::count(text_.substr(0, position_ - 1), '\n') + 1;
    return fail(Code::invalid_config, cat("bad git config line ", line, ": ", why));
  }

  Result<std::string> section() {
    std::string name;
    char c = next();
    for (; is_key_character(c) || c == '.'; c = next()) name += c;
    name = ascii_lower(name);
    if (is_blank(c)) {
      while (is_blank(c)) c = next();
      if (c != '"') return malformed("a subsection's name must be quoted");
      name += '.';
      while ((c = next()) != '"') {
        if (c == '\\') c = next();
        if (c == '\n') return malformed("the subsection's name is not closed");
        name += c;
      }
      c = next();
    }
    if (c != ']' || name.empty()) return malformed("the section header is malformed");
    return name;
  }

  Result<ConfigEntry> entry(std::string_view prefix, char c) {
    std::string name;
    for (; is_key_character(c); c = next()) name += c;
    while (c == ' ' || c == '\t') c = next();
    ConfigEntry read{cat(prefix, ascii_lower(name)), std::nullopt};
    if (c == '\n') return read;
    if (c != '=') return malformed("'=' must follow the key");
    read.value = TRY(value());
    return read;
  }

  Result<std::string> value() {
    std::string text;
    std::string blanks;  // Dropped unless more follows.
    bool quoted = false;
    for (char c = next(); c != '\n'; c = next()) {
      if (!quoted && starts_comment(c)) {
        skip_line();
        break;
      }
      if (!quoted && is_blank(c)) {
        if (!text.empty()) blanks += blanks_ == InnerBlanks::are_kept ? c : ' ';
        continue;
      }
      text += std::exchange(blanks, {});
      if (c == '"') {
        quoted = !quoted;
      } else if (c != '\\') {
        text += c;
      } else if (const char escaped = next(); escaped != '\n') {
        const std::size_t which = std::string_view("tbn\\\"").find(escaped);
        if (which == std::string_view::npos) return malformed("the escape is unknown");
        text += "\t\b\n\\\""[which];
      }
    }
    if (quoted) return malformed("the quote is not closed");
    return text;
  }

  const std::string_view text_;
  const InnerBlanks blanks_;
  std::size_t position_ = 0;
};

}  // namespace

Result<std::vector<ConfigEntry>> parse_config(std::string_view text, InnerBlanks blanks) {
  if (text.size() > kMaxConfigBytes) {
    return fail(Code::too_large, cat("the git config is larger than the limit of ", kMaxConfigBytes, " bytes"));
  }
  // Git cuts a key or a value short at a NUL, so that it means something other than it seems to.
  if (text.find('\0') != std::string_view::npos) return fail(Code::invalid_config, "the git config holds a NUL byte");
  return Parser(text, blanks).run();
}

Result<std::vector<ConfigEntry>> read_config(const std::string& file) {
  return parse_config(TRY(read_file(AT_FDCWD, file, kMaxConfigBytes)));
}

ConfigKey::ConfigKey(std::string_view key) {
  const std::size_t first = key.find('.');
  const std::size_t last = key.rfind('.');
  if (first != std::string_view::npos) section = key.substr(0, first);
  if (first != last) subsection = key.substr(first + 1, last - first - 1);
  name = key.substr(last + 1);
}

std::optional<bool> parse_boolean(const std::optional<std::string>& value) {
  if (!value) return true;
  const std::string word = ascii_lower(*value);
  if (is_listed("true yes on 1", word)) return true;
  if (word.empty() || is_listed("false no off 0", word)) return false;
  return std::nullopt;
}

std::string parse_path(std::string_view value, std::string_view home) {
  constexpr std::string_view kOptional = ":(optional)";
  if (value.starts_with(kOptional)) value.remove_prefix(kOptional.size());
  return value == "~" || value.starts_with("~/") ? cat(home, value.substr(1)) : std::string(value);
}

std::optional<Include> parse_include(const ConfigEntry& entry, std::string_view file, std::string_view home) {
  const ConfigKey key(entry.key);
  if (key.section != (key.subsection ? "includeif" : "include") || key.name != "path") return std::nullopt;
  if (!entry.value || entry.value->empty()) return std::nullopt;
  return Include{join_path(parent_of(file), parse_path(*entry.value, home)), std::string(key.subsection.value_or(""))};
}

}  // namespace beneath::git
