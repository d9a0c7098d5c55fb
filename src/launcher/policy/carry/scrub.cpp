#include "launcher/policy/carry/scrub.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "common/base/text.hpp"

namespace beneath::carry {
namespace {

constexpr std::size_t npos = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_alphanumeric(char c) { return is_lower(c) || is_upper(c) || is_digit(c); }
bool is_name_character(char c) { return is_alphanumeric(c) || c == '_' || c == '-'; }
bool is_one_of(std::string_view set, char c) { return set.find(c) != npos; }
bool has(std::string_view text, std::string_view any) { return text.find_first_of(any) != npos; }

// Words change between letters, capitals and digits far less often than random text does.
std::size_t changes_in(std::string_view run) {
  std::size_t changes = 0;
  for (std::size_t at = 1; at < run.size(); ++at) {
    const char a = run[at - 1];
    const char b = run[at];
    changes += is_digit(a) != is_digit(b) || (is_lower(a) && is_upper(b)) ? 1 : 0;
  }
  return changes;
}

bool looks_random(std::string_view run) {
  const std::size_t changes = changes_in(run);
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

bool is_hex(std::string_view word) { return word.find_first_not_of("0123456789abcdef") == npos; }
bool is_commit(std::string_view word) { return word.size() == 40 && is_hex(word); }

bool names_a_digest(std::string_view name) {
  const std::string lower = ascii_lower(name);
  const auto is_in_name = [&](std::string_view part) { return lower.find(part) != npos; };
  return std::ranges::any_of(split("sha1 sha2 sha5 md5 hash sum digest integrity commit", ' '), is_in_name) ||
         is_listed("sha rev ref id uuid guid", lower.substr(lower.find_last_of("_-") + 1)) || name.ends_with("Id");
}

// "$Pw" is more likely a password than a variable.
bool is_surely_a_variable(std::string_view value) {
  const auto name = referenced_variable(value);
  return name && (value.ends_with('}') || std::ranges::none_of(*name, is_lower));
}

// For a whole word in a credential's place.
bool is_secret_argument(std::string_view word) {
  const bool is_expanded =
      word.starts_with("${") && word.ends_with('}') && (word.find(":-") == npos || word.ends_with(":-}"));
  return !word.empty() && !is_switch(word) && !is_expanded && !is_surely_a_variable(word);
}

// As against MySQL's -pPASSWORD: a few short options, a port, or a long option with one dash.
bool is_option_with_p(std::string_view word, bool has_value) {
  const std::string_view rest = word.substr(2);
  if (parse_number<std::uint16_t>(rest) || (rest.size() <= 3 && std::ranges::none_of(rest, is_digit))) return true;
  constexpr std::string_view kOptions =
      "-pass* -path* -package* -page* -parallel -perm* -pid* -pipe* -platform -plugin* -poll* -pool* -port* -pre* "
      "-print* -private* -pro* -prune -pthread -public* -python*";
  return word == "-print0" || (std::ranges::all_of(rest, [](char c) { return is_lower(c) || c == '-'; }) &&
                               (has_value || is_listed(kOptions, word)));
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
    const bool in_url = start < url_end_;
    if ((strict || in_url) && word.size() >= 16 && is_opaque(word) && !is_digest(start, word)) {
      return replace(start, at_);
    }
    // The second half of ID:SECRET in a path, as a bot's address has it.
    if (in_url && word.size() >= 30 && text_[start - 1] == ':' && is_digit(text_[start - 2]))
      return replace(start, at_);
    if (!in_url && at(at_) == ':' && (strict || starts_a_value(start)) && take_login(word)) return;
    if (strict && word.starts_with("-p") && take_attached_password(start, word)) return;
    const bool in_query = in_url && is_one_of("?&#", text_[start - 1]);
    if (strict && in_query && at(at_) != '=') return replace(start, at_);
    const bool is_login = word == "-u" || word == "--user";
    // In prose, a name is surely a setting's if it is in a query or spelled like a variable.
    const bool is_variable = has(word, "_") && std::ranges::none_of(word, is_lower) && !word.ends_with("KEY");
    if ((strict && in_query) || is_login || names_a_credential(word, in_query || is_variable ? Text::setting : kind_)) {
      look_at_value(word, is_login, strict || (in_query && at(at_) == '='));
    } else if (!strict && !in_url) {
      look_at_assignment(word);
    }
  }

  bool starts_a_value(std::size_t start) const { return start > 0 && is_one_of("=\"'", text_[start - 1]); }
  // Such as one of a command's words in a list, in which no character ends a value.
  bool is_one_word() const { return kind_ == Text::setting && !has(text_, " \t\n\"'"); }

  // Part of a path, such as Nix's, what pins a version, or in prose the commit or anchor that a link leads to.
  bool is_digest(std::size_t start, std::string_view word) const {
    const std::string_view before = text_.substr(0, start);
    const std::string_view so_far = before.substr(before.find_last_of(" \t\n\"'=(") + 1);
    if (before.ends_with("sha256:") || before.ends_with('@')) return true;
    if (kind_ == Text::setting) return so_far.starts_with('/') && !so_far.starts_with("//");
    if (before.ends_with('=')) return false;
    return is_commit(word) || before.ends_with('#') || so_far.find("://gist.") != npos ||
           (is_hex(word) && (before.ends_with("/commit/") || before.ends_with("/commits/")));
  }

  // USER:PASSWORD@HOST with no scheme, as database drivers take it.
  bool take_login(std::string_view user) {
    constexpr std::size_t kLongest = 256;
    std::string_view rest = text_.substr(at_ + 1, kLongest);
    rest = rest.substr(0, rest.find_first_of(" \t\r\n\"'`"));
    const std::size_t sign = rest.rfind('@');
    if (sign == npos || sign == 0) return false;
    const std::string_view secret = rest.substr(0, sign);
    const bool is_a_name = is_listed("jdbc oracle mailto sip pkg npm jsr pypi github gitlab patch workspace", user) ||
                           secret.starts_with('/') || secret.ends_with('/') || secret.find("://") != npos ||
                           rest.substr(sign).starts_with("@sha256:");
    if (is_a_name || (kind_ == Text::setting ? is_surely_a_variable(secret) : has(secret, "${%<(["))) return false;
    replace(at_ + 1, at_ + 1 + sign);
    return true;
  }

  bool take_attached_password(std::size_t start, std::string_view word) {
    if (start > 0 && !is_one_of(" \t\"'", text_[start - 1])) return false;
    const char quote = word == "-p" && !starts_a_value(start) && is_one_of("\"'", at(at_)) ? at(at_) : '\0';
    const std::size_t from = start + (quote != '\0' ? 3 : 2);
    const std::size_t end = next_of(quote != '\0' ? cat(quote, '\n') : is_one_word() ? "" : " \t\r\n\"'`;)", from);
    const std::string_view value = text_.substr(from, end - from);
    if (value.empty() || is_one_of(" ,", value[0]) || value == "*" || is_surely_a_variable(value)) return false;
    const bool word_ends = at_ >= end || is_one_of("=:.", at(at_));
    if (quote == '\0' && word_ends && is_option_with_p(word, at(at_) == '=')) return false;
    replace(from, end);
    return true;
  }

  // In prose, a literal that is all one random word, whatever it is given to.
  void look_at_assignment(std::string_view name) {
    constexpr std::size_t kLongest = 200;  // Past this it is data, such as a picture.
    const std::size_t sign = past_spaces(is_one_of("\"'", at(at_)) ? at_ + 1 : at_);
    if (!is_one_of("=:", at(sign))) return;
    std::size_t start = past_spaces(sign + 1);
    const bool in_quotes = is_one_of("\"'", at(start));
    if (in_quotes) ++start;
    const std::size_t inner = past_defaults(start);
    const std::string_view rest = text_.substr(std::min(inner, text_.size()), kLongest);
    const auto* last =
        std::ranges::find_if(rest, [](char c) { return !is_name_character(c) && !is_one_of("+/=:", c); });
    const std::string_view value(rest.begin(), last);
    if (value.size() < 20 || value.size() == kLongest || value[0] == '/') return;
    // An address, a time or an encoding has these all through it.
    if (std::ranges::count(value, ':') > 1 || value.find('=') < value.size() - 2) return;
    if (is_one_of("(.", at(inner + value.size())) || changes_in(value) * 4 < value.size()) return;
    if (!std::ranges::any_of(split(value, '/'), is_opaque) || value.starts_with("sha")) return;
    const bool is_sentence = at(sign) == ':' && !in_quotes;
    if (names_a_credential(name) || (!is_sentence && !is_commit(value) && !names_a_digest(name))) {
      replace(inner, inner + value.size());
    }
  }

  // To the literal in ${NAME:-literal}.
  std::size_t past_defaults(std::size_t start) const {
    while (at(start) == '$' && at(start + 1) == '{') {
      std::size_t sign = end_of(start + 2, [](char c) { return is_alphanumeric(c) || c == '_'; });
      if (at(sign) == ':') ++sign;
      if (!is_one_of("-=", at(sign))) break;
      start = sign + 1;
    }
    return start;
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
      const bool only_a_user = !has(login, ":") && !scheme.ends_with("http") && !scheme.ends_with("https") &&
                               !has_issuers_prefix(login) && !is_opaque(login);
      const bool is_variable = kind_ == Text::setting ? is_surely_a_variable(secret) : !!referenced_variable(secret);
      at_ = start + sign + 1;
      if (!only_a_user && !is_variable) replace(start, at_, "");
    }
    // In prose, what follows these is code or the rest of the sentence.
    if (kind_ == Text::prose)
      url_end_ = std::min(start + std::min(rest.find_first_of("')", at_ - start), rest.size()), url_end_);
    at_ = end_of(at_, [](char c) { return is_name_character(c) || c == '.'; });
  }

  void look_at_armour(std::size_t start) {
    if (text_.substr(start, next_of("\n", start) - start).find("PRIVATE KEY") == npos) return;
    const std::size_t last = text_.find("-----END", at_);
    replace(start,
            last == npos ? text_.size() : end_of(last, [](char c) { return is_upper(c) || c == ' ' || c == '-'; }));
  }

  // What follows a name: `name=value`, `"name": "value"`, `--name value`, `name 'value'` or `Bearer value`.
  void look_at_value(std::string_view name, bool is_login, bool strict) {
    const std::size_t name_start = at_ - name.size();
    if (text_.substr(0, name_start).ends_with("${")) return look_at_default(name_start - 2, strict);
    const std::size_t name_end = is_one_of("\"'", at(at_)) ? at_ + 1 : at_;
    std::size_t start = past_spaces(name_end);
    const bool assigned = is_one_of("=:", at(start));
    const bool is_argument = name.starts_with('-') || ascii_lower(name) == "bearer";
    if (assigned) start = past_spaces(start + 1);
    const char quote = is_one_of("\"'", at(start)) ? at(start) : '\0';
    if (!assigned && (start == at_ || (!is_argument && (quote == '\0' || name_end != at_)))) return;
    if (quote != '\0') ++start;
    if (past_defaults(start) != start) return look_at_default(start, strict);
    if (name_start == 0 && at(at_) == '=' && is_one_word() && !is_login) {
      if (is_secret_argument(text_.substr(start))) replace(start, text_.size());
      return;
    }
    const std::size_t first_end = end_of(start, is_name_character);
    if (at(first_end) == ' ' && is_listed("bearer basic token", ascii_lower(text_.substr(start, first_end - start)))) {
      start = past_spaces(first_end);
    }
    const std::size_t end = quote != '\0' ? next_of(cat(quote, '\n'), start) : next_of(" \t\r\n\"'`&;,)\\", start);
    const std::string_view value = text_.substr(start, end - start);
    if (value.empty() || is_one_of("${<*%([=:-", value[0]) || is_switch(value) || (is_login && !has(value, ":")))
      return;
    if (strict || is_literal_in_prose(name, value, quote != '\0')) replace(start, end);
  }

  void look_at_default(std::size_t opening, bool strict) {
    const std::size_t start = past_defaults(opening);
    if (start == opening) return;
    const std::size_t end = next_of("}\n", start);
    const std::string_view value = text_.substr(start, end - start);
    if (value.empty() || has(value, "$`") || is_switch(value) || is_one_of("/~.", value[0])) return;
    if (strict || is_literal_in_prose("", value, true)) replace(start, end);
  }

  // As against a sentence, an expression or a variable's name.
  static bool is_literal_in_prose(std::string_view name, std::string_view value, bool in_quotes) {
    if (has(value, " ({[$") || value.size() < 6) return false;
    if (name.ends_with("_PAT") && has(value, "*^\\|?")) return false;  // A pattern, and no access token.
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

std::string scrub_argument(std::string_view before, std::string_view item) {
  if (!before.starts_with('-') || has(before, " =") || item.empty()) return scrub(item, Text::setting);
  const bool is_flag =
      (item.starts_with("--") && item.size() > 2 && is_lower(item[2])) || (item[0] == '-' && item.size() == 2);
  const bool is_login = (before == "-u" || before == "--user") && has(item, ":") && item.find("://") == npos;
  const std::string_view secret = is_login ? item.substr(item.find(':') + 1) : item;
  if (is_flag || (!is_login && !names_a_credential(before))) return scrub(item, Text::setting);
  if (is_secret_argument(secret)) return std::string(kRemoved);
  return scrub(item, Text::setting);
}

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
