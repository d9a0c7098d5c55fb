#include "launcher/explain/explain.hpp"

#include <algorithm>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/explain/advice.hpp"

namespace beneath {
namespace {

constexpr std::size_t kMaxLines = 5;
constexpr std::size_t kMaxWhat = 300;

// Denials that have one cause and one cure make one line.
struct Line {
  Advice advice;
  std::vector<std::string> others;
};

void add(std::vector<Line>& lines, Advice advice) {
  const auto same = std::ranges::find_if(lines, [&](const Line& line) {
    return line.advice.rule == advice.rule && line.advice.flag == advice.flag && line.advice.remedy == advice.remedy;
  });
  if (same == lines.end()) {
    lines.push_back({std::move(advice)});
  } else if (same->advice.what != advice.what && std::ranges::count(same->others, advice.what) == 0) {
    same->others.push_back(std::move(advice.what));
  }
}

std::string spell(const Line& line) {
  const Advice& advice = line.advice;
  std::string text = cat("denied: ", advice.what.substr(0, kMaxWhat), advice.what.size() > kMaxWhat ? "..." : "");
  if (!line.others.empty()) text += cat(" and ", line.others.size(), " more");
  text += cat(" (", advice.rule, ')');
  if (!advice.remedy.empty()) text += cat("; ", advice.remedy);
  if (!advice.flag.empty()) text += cat("; to allow it: ", advice.flag);
  return cat("beneath: ", printable(text), '\n');
}

bool concerns_a_name(const Denial& denial) {
  return denial.kind == Denial::Kind::protected_name || denial.kind == Denial::Kind::set_aside ||
         denial.kind == Denial::Kind::not_served;
}

// An agent that could not reach a host carries on, and exits with 0.
bool concerns_the_network(const Denial& denial) {
  return denial.kind == Denial::Kind::host || denial.kind == Denial::Kind::address;
}

}  // namespace

std::string explain(const Outcome& outcome, const Spec& spec, const std::string& program) {
  const bool failed = outcome.exit_code() != 0;
  std::vector<Line> lines;
  if (!program.empty() && (outcome.end == Outcome::End::not_found || outcome.end == Outcome::End::not_executable)) {
    if (Advice advice = advise_on_program(program, spec); !advice.what.empty()) add(lines, std::move(advice));
  }
  for (const bool names : {true, false}) {
    for (const Denial& denial : outcome.denials) {
      if (concerns_a_name(denial) != names || (!names && !failed && !concerns_the_network(denial))) continue;
      if (Advice advice = advise(denial, spec); !advice.noise) add(lines, std::move(advice));
    }
  }

  std::string text;
  std::size_t unsaid = failed && !lines.empty() ? outcome.more_denials : 0;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (i < kMaxLines) {
      text += spell(lines[i]);
    } else {
      unsaid += 1 + lines[i].others.size();
    }
  }
  if (unsaid > 0) text += cat("beneath: and ", unsaid, " more; --report FILE lists the denials\n");
  if (const JournalReport& journal = outcome.journal; journal.unsaved > 0) {
    const std::string path(relative_to(spec.root(), journal.first_unsaved).value_or(journal.first_unsaved));
    const std::string more = journal.unsaved > 1 ? cat(" and ", journal.unsaved - 1, " more") : "";
    const std::string what = path.empty() ? cat(journal.unsaved, " files") : path.substr(0, kMaxWhat) + more;
    text += cat("beneath: ", printable(cat("not saved for undo: ", what, " (", journal.why_unsaved, ')')), '\n');
  }
  if (const std::string tip = tip_for(program, outcome, spec); !tip.empty())
    text += cat("beneath: ", printable(tip), '\n');
  return text;
}

}  // namespace beneath
