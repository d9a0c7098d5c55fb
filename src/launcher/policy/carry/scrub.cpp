#include "launcher/policy/carry/scrub.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "common/base/text.hpp"

namespace beneath::carry {
namespace {

constexpr std::string_view kRemoved = "REMOVED";
constexpr std::size_t npos = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_alphanumeric(char c) { return is_lower(c) || is_upper(c) || is_digit(c); }
bool is_name_character(char c) { return is_alphanumeric(c) || c == '_' || c == '-'; }
bool is_one_of(std::string_view set, char c) { return set.find(c) != npos; }
bool has(std::string_view text, std::string_view any) { return text.find_first_of(any) != npos; }

// Words change between letters, capitals and digits far less often than random text does.
bool looks_random(std::string_view run) {
  std::size_t changes = 0;
  for (std::size_t at = 1; at < run.size(); ++at) {
    const char a = run[at - 1];
    const char b = run[at];
    changes += is_digit(a) != is_digit(b) || (is_lower(a) && is_upper(b)) ? 1 : 0;
  }
  return run.size() >= 16 && (changes >= 6 || (changes >= 4 && std::ranges::any_of(run, is_digit)));
}

bool is_opaque(std::string_view word) {
  const auto parts = split(word, '-');
  if (word.size() == 36 && parts.size() == 5 && word.find_first_not_of("0123456789abcdefABCDEF-") == npos) return true;
  return std::ranges::any_of(parts,
                             [](std::string_view part) { return std::ranges::any_of(split(part, '_'), looks_random); });
}

bool has_issuers_prefix(std::string_view word) {
  constexpr std::string_view kPrefixes =
      "sk-* sk_* rk_* ghp_* gho_* ghu_* ghs_* ghr_* github_pat_* glpat-* xox* npm_* pypi-* hf_* gsk_* xai-* "
      "AKIA* ASIA* AIza* eyJ*";
  static const auto prefixes = split(kPrefixes, ' ');
  return word.size() >= 20 && is_listed(prefixes, word) &&
         (std::ranges::any_of(word, is_digit) || std::ranges::any_of(word, is_upper));
}

class Scrubber {
 public:
  Scrubber(std::string_view text, Text kind) : text_(text), kind_(kind) {}

  std::string run() {
    while (at_ < text_.size()) {
      if (!is_name_character(text_[at_])) {
        ++at_;
        continue;
      }
      const std::size_t start = at_;
      at_ = end_of(start, is_name_character);
      look_at(start, text_.substr(start, at_ - start));
    }
    return out_.append(text_.substr(copied_));
  }

 private:
  char at(std::size_t index) const { return index < text_.size() ? text_[index] : '\n'; }
  std::size_t next_of(std::string_view any, std::size_t from) const {
    return std::min(text_.find_first_of(any, from), text_.size());
  }
  std::size_t end_of(std::size_t from, bool (*belongs)(char)) const {
    while (belongs(at(from))) ++from;
    return from;
  }
  std::size_t past_spaces(std::size_t from) const {
    return end_of(from, [](char c) { return c == ' ' || c == '\t'; });
  }

  void replace(std::size_t start, std::size_t end, std::string_view with = kRemoved) {
    out_.append(text_.substr(copied_, start - copied_)).append(with);
    at_ = copied_ = end;
  }

  void look_at(std::size_t start, std::string_view word) {
    const bool strict = kind_ == Text::setting;
    if (at(at_) == ':' && text_.substr(at_).starts_with("://")) return look_at_url(word);
    if (word == "-----BEGIN") return look_at_armour(start);
    if (has_issuers_prefix(word)) {
      return replace(start, end_of(at_, [](char c) { return is_name_character(c) || c == '.'; }));
    }
    if (strict && word.size() >= 16 && is_opaque(word) && !is_digest(start)) return replace(start, at_);
    const bool in_query = strict && start < url_end_ && is_one_of("?&#", text_[start - 1]);
    if (in_query && at(at_) != '=') return replace(start, at_);
    const bool is_login = word == "-u" || word == "--user";
    if (in_query || is_login || names_a_credential(word, kind_)) look_at_value(word, is_login);
  }

  // Part of a path, such as Nix's, or what pins a version.
  bool is_digest(std::size_t start) const {
    const std::string_view before = text_.substr(0, start);
    const std::size_t word_start = before.find_last_of(" \t\n\"'=(") + 1;
    return before.ends_with("sha256:") || before.ends_with('@') || (word_start < start && before[word_start] == '/');
  }

  void look_at_url(std::string_view scheme) {
    const std::size_t start = at_ + 3;
    url_end_ = next_of(" \t\r\n\"<>`", start);
    const std::string_view rest = text_.substr(start, url_end_ - start);
    std::string_view authority = rest.substr(0, rest.find('/'));
    // A password may have a slash that should have been escaped.
    const std::size_t colon = authority.find(':');
    const bool has_port = colon == npos || authority.starts_with('[') || is_one_of("$*{", at(start + colon + 1)) ||
                          is_one_of("/,|)' \n", at(end_of(start + colon + 1, is_digit)));
    if (!has_port && !has(authority, "@")) authority = rest;
    const std::size_t sign = authority.rfind('@');
    at_ = start;
    if (sign != npos) {
      const std::string_view login = authority.substr(0, sign);
      const std::string_view secret = login.substr(login.find(':') + 1);
      const bool only_a_user = !has(login, ":") && !scheme.ends_with("http") && !scheme.ends_with("https");
      at_ = start + sign + 1;
      if (!only_a_user && !referenced_variable(secret)) replace(start, at_, "");
    }
    at_ = end_of(at_, [](char c) { return is_name_character(c) || c == '.'; });
  }

  void look_at_armour(std::size_t start) {
    if (text_.substr(start, next_of("\n", start) - start).find("PRIVATE KEY") == npos) return;
    const std::size_t last = text_.find("-----END", at_);
    replace(start,
            last == npos ? text_.size() : end_of(last, [](char c) { return is_upper(c) || c == ' ' || c == '-'; }));
  }

  // What follows a name: `name=value`, `"name": "value"`, `--name value`, `name 'value'` or `Bearer value`.
  void look_at_value(std::string_view name, bool is_login) {
    const std::size_t name_end = is_one_of("\"'", at(at_)) ? at_ + 1 : at_;
    std::size_t start = past_spaces(name_end);
    const bool assigned = is_one_of("=:", at(start));
    const bool is_argument = name.starts_with('-') || ascii_lower(name) == "bearer";
    if (assigned) start = past_spaces(start + 1);
    const char quote = is_one_of("\"'", at(start)) ? at(start) : '\0';
    if (!assigned && (start == at_ || (!is_argument && (quote == '\0' || name_end != at_)))) return;
    if (quote != '\0') ++start;
    const std::size_t first_end = end_of(start, is_name_character);
    if (at(first_end) == ' ' && is_listed("bearer basic token", ascii_lower(text_.substr(start, first_end - start)))) {
      start = past_spaces(first_end);
    }
    const std::size_t end = quote != '\0' ? next_of(cat(quote, '\n'), start) : next_of(" \t\r\n\"'`&;,)\\", start);
    const std::string_view value = text_.substr(start, end - start);
    if (value.empty() || is_one_of("${<*%([=:-", value[0]) || is_switch(value) || (is_login && !has(value, ":")))
      return;
    if (kind_ == Text::setting || is_literal_in_prose(name, value, quote != '\0')) replace(start, end);
  }

  // As against a sentence, an expression or a variable's name.
  static bool is_literal_in_prose(std::string_view name, std::string_view value, bool in_quotes) {
    if (has(value, " ({[$") || value.size() < 6) return false;
    if (in_quotes) return true;
    if (is_one_of("/~.", value[0])) return false;
    return std::ranges::any_of(value, is_digit) || std::ranges::none_of(name, is_lower) ||
           (has(value, "-") && std::ranges::any_of(value, is_upper));
  }

  std::string_view text_;
  Text kind_;
  std::string out_;
  std::size_t at_ = 0;
  std::size_t copied_ = 0;
  std::size_t url_end_ = 0;
};

}  // namespace

std::string scrub(std::string_view text, Text kind) { return Scrubber(text, kind).run(); }

bool names_a_credential(std::string_view name, Text kind) {
  constexpr auto kEndings = std::to_array<std::string_view>({"token", "secret", "password", "passwd", "passphrase",
                                                             "apikey", "api_key", "api-key", "access_key", "secret_key",
                                                             "private_key", "authorization", "bearer"});
  // In prose these are mostly something else.
  constexpr auto kLooseEndings = std::to_array<std::string_view>(
      {"key", "pass", "pwd", "auth", "authident", "credential", "credentials", "cookie", "_pat", "-pat"});
  const auto ends_with = [name](std::string_view ending) {
    const auto same = [](char a, char b) { return (is_upper(a) ? a - 'A' + 'a' : a) == b; };
    return name.size() >= ending.size() && same(name.back(), ending.back()) &&
           std::ranges::equal(name.substr(name.size() - ending.size()), ending, same);
  };
  return std::ranges::any_of(kEndings, ends_with) || name.ends_with("_KEY") ||
         (kind == Text::setting && std::ranges::any_of(kLooseEndings, ends_with));
}

bool is_switch(std::string_view value) {
  return value.size() <= 5 && is_listed("true false yes no on off 0 1", ascii_lower(value));
}

std::optional<std::string_view> referenced_variable(std::string_view value) {
  if (value.starts_with("Bearer ")) value.remove_prefix(7);
  for (const std::string_view start : {"${env.", "${env:", "{env:", "${", "$"}) {
    if (!value.starts_with(start)) continue;
    if (start != "$" && !value.ends_with('}')) break;
    const std::string_view name = value.substr(start.size(), value.size() - start.size() - (start == "$" ? 0 : 1));
    if (!name.empty() && std::ranges::all_of(name, [](char c) { return is_alphanumeric(c) || c == '_'; })) return name;
    break;
  }
  return std::nullopt;
}

}  // namespace beneath::carry
