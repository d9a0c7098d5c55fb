#include "common/base/glob.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/base/unicode.hpp"

namespace beneath {
namespace {

constexpr std::uint32_t kStrayByte = 0x110000;  // Added to a byte that is not part of a UTF-8 character.
constexpr std::uint32_t kEndOfText = ~0U;

std::uint32_t take_character(std::string_view& text, Glob::Dialect dialect) {
  std::uint32_t value = static_cast<unsigned char>(text[0]);
  const std::size_t length = value < 0x80 || dialect == Glob::Dialect::git ? 1 : utf8_length(text);
  if (length == 0) value += kStrayByte;
  if (length > 1) value &= 0x7fU >> length;
  for (std::size_t i = 1; i < length; ++i) value = value << 6 | (text[i] & 0x3f);
  text.remove_prefix(std::max<std::size_t>(length, 1));
  return value;
}

// The pattern is composed. A path is also tried as it is, since `cafe*` matches an accent that is stored by itself.
bool in_either_form(std::string_view path, Glob::Dialect dialect, const auto& test) {
  return test(path) || (dialect == Glob::Dialect::usual && !is_ascii(path) && test(composed(path)));
}

struct NamedClass {
  std::string_view name;
  int (*has)(int);
};
constexpr auto kNamedClasses = std::to_array<NamedClass>({{"alnum", ::isalnum},
                                                          {"alpha", ::isalpha},
                                                          {"blank", ::isblank},
                                                          {"cntrl", ::iscntrl},
                                                          {"digit", ::isdigit},
                                                          {"graph", ::isgraph},
                                                          {"lower", ::islower},
                                                          {"print", ::isprint},
                                                          {"punct", ::ispunct},
                                                          {"space", ::isspace},
                                                          {"upper", ::isupper},
                                                          {"xdigit", ::isxdigit}});

}  // namespace

class Glob::Compiler {
 public:
  Compiler(std::string_view pattern, Glob& glob) : pattern_(pattern), rest_(pattern), glob_(glob) {}

  Result<> compile() {
    const bool braces = glob_.dialect_ == Dialect::usual;
    if (rest_.starts_with("**/") && rest_.find('/', 3) == std::string_view::npos) {
      glob_.name_only_ = true;
      in_prefix_ = false;
      rest_.remove_prefix(3);
    }
    while (!rest_.empty()) {
      if (rest_[0] == '*') {
        stars();
      } else if (skip('?')) {
        add_set({.negated = true});
      } else if (skip('[')) {
        add_set(TRY(set()));
      } else if (braces && skip('{')) {
        open_.push_back({.fork = wildcard(Op::fork), .starts_component = starts_component_});
      } else if (!open_.empty() && skip(',')) {
        next_alternative();
      } else if (!open_.empty() && skip('}')) {
        close_brace();
      } else {
        TRY(literal());
      }
    }
    if (!open_.empty()) return malformed("a '{' is not closed");
    glob_.steps_.push_back({Op::accept});
    return {};
  }

 private:
  using Op = Step::Op;
  struct Brace {
    std::uint32_t fork;  // Leads to the next alternative, once there is one.
    bool starts_component;
    bool ends_component = true;
    std::vector<std::uint32_t> jumps;
  };

  Failure malformed(std::string_view why) const {
    return fail(Code::invalid_arguments, cat("bad glob '", pattern_, "': ", why));
  }
  bool skip(char expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(1);
    return true;
  }
  std::uint32_t here() const { return static_cast<std::uint32_t>(glob_.steps_.size()); }

  std::uint32_t wildcard(Op op, std::uint32_t value = 0) {
    if (!in_prefix_ && open_.empty() && glob_.suffix_.size() > glob_.infix_.size()) glob_.infix_ = glob_.suffix_;
    in_prefix_ = false;
    glob_.suffix_.clear();
    glob_.steps_.push_back({op, value});
    return here() - 1;
  }

  Result<> literal() {
    if (skip('\\') && rest_.empty()) return malformed("it ends in a backslash");
    const std::string_view before = rest_;
    const std::uint32_t character = take_character(rest_, glob_.dialect_);
    const std::string_view bytes = before.substr(0, before.size() - rest_.size());
    glob_.steps_.push_back({Op::literal, character});
    if (in_prefix_) glob_.prefix_ += bytes;
    glob_.suffix_ += bytes;
    starts_component_ = character == '/';
    return {};
  }

  // Two stars cross directories only where they are a whole component.
  void stars() {
    std::size_t count = 0;
    while (skip('*')) ++count;
    const bool whole = count > 1 && starts_component_;
    if (whole && skip('/')) {
      wildcard(Op::fork, here() + 2);
      wildcard(Op::directories);
      return;
    }
    const bool ends = rest_.empty() || (!open_.empty() && (rest_[0] == ',' || rest_[0] == '}'));
    wildcard(whole && ends ? Op::anything : Op::star);
    starts_component_ = false;
  }

  Result<std::uint32_t> set_member() {
    skip('\\');
    if (rest_.empty()) return malformed("a '[' is not closed");
    return take_character(rest_, glob_.dialect_);
  }

  Result<Set> set() {
    Set set{.negated = skip('!') || skip('^')};
    do {
      const std::size_t close = rest_.starts_with("[:") ? rest_.find(']') : std::string_view::npos;
      if (close != std::string_view::npos && close > 2 && rest_[close - 1] == ':') {
        const auto* named = std::ranges::find(kNamedClasses, rest_.substr(2, close - 3), &NamedClass::name);
        if (named == kNamedClasses.end()) return malformed("unknown character class");
        for (int c = 0; c < 0x80; ++c) {
          if (named->has(c) != 0) set.ranges.emplace_back(c, c);
        }
        rest_.remove_prefix(close + 1);
        continue;
      }
      const std::uint32_t low = TRY(set_member());
      const std::uint32_t high = !rest_.starts_with("-]") && skip('-') ? TRY(set_member()) : low;
      set.ranges.emplace_back(low, std::max(low, high));
    } while (!skip(']'));
    return set;
  }

  void add_set(Set set) {
    wildcard(Op::set, static_cast<std::uint32_t>(glob_.sets_.size()));
    glob_.sets_.push_back(std::move(set));
    starts_component_ = false;
  }

  void next_alternative() {
    Brace& brace = open_.back();
    brace.jumps.push_back(wildcard(Op::jump));
    glob_.steps_[brace.fork].value = here();
    brace.fork = wildcard(Op::fork);
    brace.ends_component &= std::exchange(starts_component_, brace.starts_component);
  }

  void close_brace() {
    const Brace& brace = open_.back();
    glob_.steps_[brace.fork] = {Op::jump, brace.fork + 1};
    for (const std::uint32_t jump : brace.jumps) glob_.steps_[jump].value = here();
    glob_.suffix_.clear();
    starts_component_ &= brace.ends_component;
    open_.pop_back();
  }

  std::string_view pattern_;
  std::string_view rest_;
  Glob& glob_;
  std::vector<Brace> open_;
  bool starts_component_ = true;
  bool in_prefix_ = true;
};

// A set of steps, one bit each.
class Glob::States {
 public:
  explicit States(std::size_t steps) : used_((steps + 63) / 64) {
    words_[0] = 0;
    std::fill_n(words_.begin() + 1, used_ - 1, 0);
  }
  void add(std::size_t step) { words_[step / 64] |= std::uint64_t{1} << step % 64; }
  bool has(std::size_t step) const { return (words_[step / 64] >> step % 64 & 1) != 0; }
  bool empty() const {
    return std::all_of(words_.begin(), words_.begin() + used_, [](std::uint64_t word) { return word == 0; });
  }
  // Empties the set from its lowest step up, so `visit` may add later ones.
  void drain(auto visit) {
    for (std::size_t i = 0; i < used_; ++i) {
      while (words_[i] != 0) {
        const std::size_t step = i * 64 + std::countr_zero(words_[i]);
        words_[i] &= words_[i] - 1;
        visit(step);
      }
    }
  }

 private:
  std::size_t used_;
  std::array<std::uint64_t, 2 * kMaxLength / 64 + 1> words_;  // No byte of a pattern makes more than two steps.
};

Result<Glob> Glob::compile(std::string_view pattern, Dialect dialect) {
  std::string other_form;
  if (dialect == Dialect::usual && !is_ascii(pattern)) pattern = other_form = composed(pattern);
  if (pattern.size() > kMaxLength) return fail(Code::too_large, cat("a glob may have at most ", kMaxLength, " bytes"));
  Glob glob;
  glob.dialect_ = dialect;
  glob.steps_.reserve(pattern.size() + 1);
  TRY(Compiler(pattern, glob).compile());
  return glob;
}

void Glob::advance(States& now, std::uint32_t character, States& next) const {
  now.drain([&](std::size_t at) {
    const Step step = steps_[at];
    switch (step.op) {
      case Step::Op::literal:
        if (character == step.value) next.add(at + 1);
        break;
      case Step::Op::set: {
        const Set& set = sets_[step.value];
        const auto holds = [&](const auto& range) { return character >= range.first && character <= range.second; };
        if (character == '/' || character == kEndOfText) break;
        if (std::ranges::any_of(set.ranges, holds) != set.negated) next.add(at + 1);
        break;
      }
      case Step::Op::star:
      case Step::Op::anything:
        now.add(at + 1);
        if (character != '/' || step.op == Step::Op::anything) next.add(at);
        break;
      case Step::Op::directories:
        next.add(at);
        if (character == '/') next.add(at + 1);
        break;
      case Step::Op::fork:
        now.add(at + 1);
        [[fallthrough]];
      case Step::Op::jump:
        now.add(step.value);
        break;
      case Step::Op::accept:
        if (character == kEndOfText) next.add(at);
        break;
    }
  });
}

void Glob::run(std::string_view text, States& states) const {
  States spare(steps_.size());
  States* now = &states;
  States* next = &spare;
  while (!text.empty() && !now->empty()) {
    advance(*now, take_character(text, dialect_), *next);
    std::swap(now, next);
  }
  if (now != &states) now->drain([&](std::size_t step) { states.add(step); });
}

bool Glob::matches(std::string_view path) const {
  return in_either_form(path, dialect_, [this](std::string_view text) {
    if (!text.ends_with(suffix_) || !text.starts_with(prefix_)) return false;
    if (name_only_) text = last_component(text);
    if (text.find(infix_) == std::string_view::npos) return false;
    States states(steps_.size());
    States last(steps_.size());
    states.add(0);
    run(text, states);
    advance(states, kEndOfText, last);
    return last.has(steps_.size() - 1);
  });
}

bool Glob::singles_out(std::string_view directory) const {
  if (name_only_ || !may_match_below(directory)) return false;
  States beside(steps_.size());
  beside.add(0);
  run(directory.substr(0, directory.rfind('/') + 1), beside);
  // No literal matches this, as it is no character.
  States after_any_name(steps_.size());
  advance(beside, kEndOfText - 1, after_any_name);
  run("/", after_any_name);
  return after_any_name.empty();
}

bool Glob::may_match_below(std::string_view directory) const {
  if (name_only_ || directory.empty() || directory == ".") return true;
  return in_either_form(directory, dialect_, [this](std::string_view text) {
    States states(steps_.size());
    states.add(0);
    run(text, states);
    run("/", states);
    return !states.empty();
  });
}

}  // namespace beneath
