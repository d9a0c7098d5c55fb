#include "sandbox-helper/executor/line_matcher.hpp"

#include <re2/filtered_re2.h>

#include <algorithm>
#include <numeric>

#include "common/base/text.hpp"

namespace beneath::executor {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

RE2::Options options_for(const FileRequest& request) {
  RE2::Options options(RE2::Quiet);
  options.set_literal(!request.use_regex);
  options.set_case_sensitive(!request.ignore_case);
  options.set_never_nl(true);
  options.set_never_capture(true);
  return options;
}

// RE2 lowers every script's letters in an atom, and a Needle folds only ASCII.
std::string longest_ascii_run(std::string_view atom) {
  std::string_view longest;
  for (std::size_t start = 0, at = 0; at <= atom.size(); ++at) {
    if (at < atom.size() && static_cast<unsigned char>(atom[at]) < 0x80) continue;
    if (at - start > longest.size()) longest = atom.substr(start, at - start);
    start = at + 1;
  }
  return std::string(longest);
}

// Lower-case strings of which every match holds one, or none if RE2 knows no such set.
std::vector<std::string> required_atoms(re2::FilteredRE2& filter) {
  constexpr std::size_t kMaxAtoms = 256;
  std::vector<std::string> atoms;
  filter.Compile(&atoms);
  const auto can_match_with = [&](const std::vector<int>& present) {
    std::vector<int> regexes;
    filter.AllPotentials(present, &regexes);
    return !regexes.empty();
  };
  std::vector<int> spared;
  if (atoms.size() > kMaxAtoms || can_match_with(spared)) return {};
  for (std::string& atom : atoms) atom = longest_ascii_run(atom);
  // Spares the commonest first, for as long as the spared ones alone could not make a match.
  std::vector<int> order(atoms.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int atom) { return Needle::rarity(atoms[atom]); });
  std::vector<std::string> required;
  for (const int atom : order) {
    spared.push_back(atom);
    if (!can_match_with(spared)) continue;
    spared.pop_back();
    required.push_back(atoms[atom]);
  }
  return required;
}

// Whether the pattern could stand for a particular character beyond ASCII, by folding case or by naming it.
bool reaches_past_ascii(const FileRequest& request) {
  const std::string& pattern = request.pattern;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const char next = pattern[at + 1];
    if (static_cast<unsigned char>(pattern[at]) >= 0x80 || (pattern[at] == '(' && next == '?')) return true;
    if (pattern[at] == '\\' && std::string_view("xpP01234567").find(next) != kNone) return true;
  }
  return request.ignore_case;
}

std::vector<Needle> needles_for(std::vector<std::string> atoms, bool past_ascii) {
  constexpr std::size_t kMaxNeedles = 12;  // Each is one pass over the text.
  constexpr int kLeastRarity = 8;
  // Atoms that came from a character class often share their start.
  for (std::size_t size = Needle::kMaxSize; atoms.size() > kMaxNeedles; --size) {
    for (std::string& atom : atoms) atom.resize(std::min(atom.size(), size));
    std::ranges::sort(atoms);
    atoms.erase(std::unique(atoms.begin(), atoms.end()), atoms.end());
  }
  std::vector<Needle> needles;
  std::string letters;
  for (const std::string& atom : atoms) {
    if (Needle::rarity(atom) < kLeastRarity) return {};
    needles.emplace_back(atom, true);
    letters += atom;
  }
  // The Kelvin sign and the long s are the two other characters that lower to ASCII.
  if (past_ascii && letters.find('k') != kNone) needles.emplace_back("\u212a", false);
  if (past_ascii && letters.find('s') != kNone) needles.emplace_back("\u017f", false);
  return needles;
}

constexpr std::string_view kReplacement = "\ufffd";

// From an offset in what make_valid_utf8 makes of `text`, to the one in `text`.
std::size_t offset_before_repair(std::string_view text, std::size_t repaired) {
  std::size_t at = 0;
  for (std::size_t passed = 0; passed < repaired && at < text.size();) {
    const std::size_t length = utf8_length(text.substr(at));
    passed += length == 0 ? kReplacement.size() : length;
    at += std::max<std::size_t>(length, 1);
  }
  return at;
}

std::string regex_text(const FileRequest& request) { return (request.use_regex ? "(?m)" : "") + request.pattern; }

}  // namespace

LineMatcher::LineMatcher(const FileRequest& request) : request_(request) {}

LineMatcher::LineMatcher(const LineMatcher& other)
    : request_(other.request_),
      needles_(other.needles_),
      run_(other.run_),
      sees_line_end_(other.sees_line_end_),
      sees_text_edges_(other.sees_text_edges_) {}

LineMatcher::~LineMatcher() = default;

Result<LineMatcher> LineMatcher::make(const FileRequest& request) {
  const std::string& pattern = request.pattern;
  if (pattern.empty()) return fail(Code::invalid_arguments, "pattern is empty");
  if (pattern.size() > kMaxPatternBytes) {
    return fail(Code::too_large, cat("a pattern may have at most ", kMaxPatternBytes, " bytes"));
  }
  if (pattern.find('\n') != kNone) {
    return fail(Code::invalid_arguments, "pattern holds a line break, but grep matches one line at a time");
  }
  re2::FilteredRE2 filter(1);
  int id = 0;
  if (filter.Add(pattern, options_for(request), &id) != RE2::NoError) {
    return fail(Code::invalid_arguments,
                cat("bad pattern (the syntax is RE2's): ", RE2(pattern, options_for(request)).error()));
  }
  LineMatcher matcher(request);
  if (!request.use_regex && !request.ignore_case && pattern.find(kReplacement) == kNone) {
    matcher.needles_.emplace_back(pattern, false);
  } else {
    matcher.needles_ = needles_for(required_atoms(filter), reaches_past_ascii(request));
  }
  if (request.use_regex && matcher.needles_.empty()) matcher.run_ = ClassRun::required_by(pattern, request.ignore_case);
  // A false alarm here costs only speed.
  const auto holds = [&](std::string_view part) { return request.use_regex && pattern.find(part) != kNone; };
  matcher.sees_line_end_ = holds("$");
  matcher.sees_text_edges_ = holds("\\A") || holds("\\z") || holds("\\C") || (holds("(?") && holds("-") && holds("m"));
  return matcher;
}

void LineMatcher::start(std::string_view text) {
  text_ = text;
  next_needle_.assign(needles_.size(), std::nullopt);
  line_by_line_.reset();
}

std::optional<std::size_t> LineMatcher::find(std::string_view text, std::size_t from, std::size_t to) {
  if (!regex_) regex_ = std::make_unique<RE2>(regex_text(request_), options_for(request_));
  re2::StringPiece found;
  if (!regex_->Match({text.data(), text.size()}, from, to, RE2::UNANCHORED, &found, 1)) return std::nullopt;
  return found.data() - text.data();
}

// To RE2 a stray byte is no character, not even for `.`. So the text is also tried as it is shown, with U+FFFD for
// each.
std::optional<std::size_t> LineMatcher::find_as_shown(std::string_view text, std::size_t from, std::size_t to) {
  if (const auto at = find(text, from, to)) return at;
  if (!make_valid_utf8(repaired_.assign(text))) return std::nullopt;
  const auto at = find(repaired_, from, repaired_.size() - (text.size() - to));
  return at ? std::optional(offset_before_repair(text, *at)) : std::nullopt;
}

// Whether one pass of the regex over many lines could miss one that matches.
bool LineMatcher::goes_line_by_line() {
  if (!line_by_line_) {
    // To RE2, `$` does not match before a CR.
    line_by_line_ =
        sees_text_edges_ || (sees_line_end_ && text_.find('\r') != kNone) || make_valid_utf8(repaired_.assign(text_));
  }
  return *line_by_line_;
}

// A place before whose line nothing matches.
std::size_t LineMatcher::candidate(std::size_t from) {
  // A run that is on most lines is slower than the regex alone.
  if (run_ && run_credit_ > 0) {
    constexpr std::ptrdiff_t kToll = 128;
    const std::size_t place = run_->find(text_, from);
    run_credit_ += static_cast<std::ptrdiff_t>(std::min(place, text_.size()) - from) - kToll;
    return place;
  }
  if (needles_.empty()) return goes_line_by_line() ? from : find(text_, from, text_.size()).value_or(kNone);
  std::size_t first = kNone;
  for (std::size_t i = 0; i < needles_.size(); ++i) {
    std::optional<std::size_t>& next = next_needle_[i];
    if (!next || *next < from) next = needles_[i].find(text_, from);
    first = std::min(first, *next);
  }
  return first;
}

std::optional<LineMatcher::Match> LineMatcher::next(std::size_t from) {
  while (from < text_.size()) {
    const std::size_t place = candidate(from);
    if (place == kNone) break;
    const std::size_t start = place == from ? from : text_.rfind('\n', place - 1) + 1;
    if (start == text_.size()) break;
    const std::size_t end = std::min(text_.find('\n', place), text_.size());
    const std::string_view line = text_.substr(start, end - start);
    // A CRLF line matches with its CR or without.
    auto at = find_as_shown(line, 0, line.size());
    if (!at && line.ends_with('\r')) at = find_as_shown(line.substr(0, line.size() - 1), 0, line.size() - 1);
    if (at) return Match{start, end, start + *at};
    from = end + 1;
  }
  return std::nullopt;
}

std::optional<std::size_t> LineMatcher::find_in_part(std::string_view part, std::size_t from, std::size_t to) {
  const auto is_absent = [&](const Needle& needle) { return needle.find(part, from) == kNone; };
  if (!needles_.empty() && std::ranges::all_of(needles_, is_absent)) return std::nullopt;
  return find_as_shown(part, from, to);
}

}  // namespace beneath::executor
