#include "sandbox-helper/executor/class_run.hpp"

#include <re2/re2.h>

#include <string>

namespace beneath::executor {
namespace {

struct Repeat {
  std::string atom;
  std::size_t least = 0;
};

// RE2 does not show its parse, so this reads only as much of the syntax as leaves no doubt.
Repeat longest_repeat(std::string_view regex) {
  static const RE2 doubtful(R"(\\Q|\(\?[^:]|-\[:)");
  static const RE2 token(R"((?s)(\.|\\[dwsDWS]|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]))"
                         R"((?:\{([1-9]\d{0,3})(?:,(?:[1-9]\d{0,3})?)?\})?|\\.|([()|])|.)");
  re2::StringPiece rest(regex.data(), regex.size());
  if (RE2::PartialMatch(rest, doubtful)) return {};
  Repeat longest;
  int depth = 0;
  for (std::string atom, count, mark; RE2::Consume(&rest, token, &atom, &count, &mark);) {
    if (mark == "|" && depth == 0) return {};
    depth += mark == "(" ? 1 : mark == ")" ? -1 : 0;
    if (depth == 0 && !count.empty() && std::stoul(count) > longest.least) longest = {atom, std::stoul(count)};
  }
  return longest;
}

}  // namespace

std::optional<ClassRun> ClassRun::required_by(std::string_view regex, bool ignore_case) {
  constexpr std::size_t kShortest = 3;
  if (regex.find('{') == std::string_view::npos) return std::nullopt;
  const Repeat repeat = longest_repeat(regex);
  if (repeat.least < kShortest) return std::nullopt;
  const RE2 member((ignore_case ? "(?i)" : "") + repeat.atom, RE2::Quiet);
  if (!member.ok()) return std::nullopt;
  ClassRun run;
  run.length_ = repeat.least;
  for (int byte = 0; byte < 256; ++byte) {
    run.holds_[byte] =
        byte >= 0x80 || (byte != '\n' && RE2::FullMatch(std::string(1, static_cast<char>(byte)), member));
  }
  return run;
}

std::size_t ClassRun::find(std::string_view text, std::size_t from) const {
  // From the far end of where a run would lie, back to the part that is known to be of the class.
  for (std::size_t known = from; from + length_ <= text.size();) {
    std::size_t start = from + length_;
    while (start > known && holds_[static_cast<unsigned char>(text[start - 1])]) --start;
    if (start == known) return from;
    known = from + length_;
    from = start;
  }
  return std::string_view::npos;
}

}  // namespace beneath::executor
