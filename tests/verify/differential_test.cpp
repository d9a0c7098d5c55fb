// RapidCheck draws sequences of steps for the program file-calls, and shrinks one that fails.

#include <rapidcheck.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>
#include <sstream>

#include "common/base/text.hpp"
#include "tests/support/fixture.hpp"
#include "tests/verify/tree_listing.hpp"

namespace beneath::test {
namespace {

using Steps = std::vector<unsigned>;

// Without a half, a quarter, and so on. RapidCheck's own way tries every range, and each try here starts a sandbox.
rc::Seq<Steps> shorter(const Steps& steps) {
  std::vector<Steps> all;
  for (std::size_t length = std::bit_floor(steps.size()); length > 0; length /= 2) {
    for (std::size_t start = 0; start < steps.size(); start += length) {
      Steps& rest = all.emplace_back(steps);
      rest.erase(rest.begin() + std::ptrdiff_t(start),
                 rest.begin() + std::ptrdiff_t(std::min(start + length, steps.size())));
    }
  }
  return rc::seq::fromContainer(std::move(all));
}

// Checks that `fault` finds none in any sequence. scripts/test-file-calls sets RC_PARAMS for a long run.
void for_all_sequences(const Setting& setting, const std::string& topic,
                       const std::function<std::string(const Steps&)>& fault) {
  constexpr int kMostSteps = 500;
  ::setenv("RC_PARAMS", "seed=1 max_success=6", 0);
  rc::detail::TestParams parameters = rc::detail::configuration().testParams;
  parameters.seed ^= std::hash<std::string>()(setting.label() + topic);
  // At a greater size RapidCheck's numbers have nearly all their bits set.
  const auto step = rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<unsigned>());
  const auto drawn = rc::gen::resize(kMostSteps, rc::gen::container<Steps>(step));
  const auto sequences = rc::gen::shrink(rc::gen::noShrink(drawn), shorter);
  // RapidCheck asks again about a sequence that failed, and a race may not be lost twice.
  std::map<Steps, std::string> faults;
  const auto result = rc::detail::checkTestable(
      [&] {
        const Steps steps = *sequences;
        std::string& found = faults[steps];
        if (found.empty()) found = fault(steps);
        if (!found.empty()) RC_FAIL(found);
      },
      rc::detail::TestMetadata{}, parameters);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  REQUIRE_MESSAGE(result.is<rc::detail::SuccessResult>(), message.str());
}

void add_link(const Scratch& scratch, const std::string& file, const std::string& name) {
  if (::link(cat(scratch.top, '/', file).c_str(), cat(scratch.top, '/', name).c_str()) != 0)
    throw std::runtime_error(name);
}

std::string transcript_of(const Scratch& scratch, bool confined, const std::string& kind, const Steps& steps) {
  std::vector<std::string> words{program("file-calls"), kind};
  if (confined) words.insert(words.begin(), {program("beneath"), "run", "--read", words[0], "--"});
  for (const unsigned step : steps) words.push_back(cat(step));
  const Finished finished = scratch.run(std::move(words));
  if (finished.exit_code != 0) throw std::runtime_error(cat("exit code ", finished.exit_code, ": ", finished.err));
  return finished.out;
}

// After one difference the two trees are no longer alike, so only the first means anything.
std::string first_difference(const std::string& bare, const std::string& brokered) {
  if (bare == brokered) return "";
  const auto expected = split(bare, '\n');
  const auto actual = split(brokered, '\n');
  const auto [left, right] = std::ranges::mismatch(expected, actual);
  return cat("bare:     ", left == expected.end() ? "" : *left, "\nbrokered: ", right == actual.end() ? "" : *right);
}

void check_same_outcomes(const Setting& setting, const std::string& kind) {
  INFO(kind);
  std::size_t calls = 0;
  std::size_t successes = 0;
  for_all_sequences(setting, kind, [&](const Steps& steps) {
    const auto outcome = [&](bool confined) {
      const Scratch scratch(setting);
      scratch.mkdir("ws/arena/start/a");
      scratch.write("ws/arena/start/b", "before");
      // An earlier link that lies in a closed directory cannot be told from one outside, so the broker refuses.
      if (kind != "closing") add_link(scratch, "ws/arena/start/b", "ws/arena/start/a/c");
      std::string transcript = transcript_of(scratch, confined, kind, steps);
      return std::pair(std::move(transcript), list_tree(scratch.root));
    };
    const auto [bare_calls, bare_tree] = outcome(false);
    const auto [brokered_calls, brokered_tree] = outcome(true);
    calls += steps.size();
    successes += std::ranges::count_if(split(bare_calls, '\n'), [](auto line) { return line.ends_with(" = 0"); });
    const std::string difference = first_difference(bare_calls + bare_tree, brokered_calls + brokered_tree);
    return difference.empty() ? "" : cat("the calls, bare:\n", bare_calls, "the first difference:\n", difference);
  });
  // Sequences in which nearly everything failed would show little.
  CHECK(successes * 20 > calls);
}

TEST_CASE("random file calls have the same results and leave the same trees, bare and brokered") {
  in_every_setting([](const Setting& setting) {
    for (const char* kind : {"closing", "deep"}) check_same_outcomes(setting, kind);
  });
}

TEST_CASE("random file calls change nothing of a file outside that has hard links inside, but for its times") {
  in_every_setting([](const Setting& setting) {
    const auto change_outside = [&](bool confined, const Steps& steps) {
      const Scratch scratch(setting);
      scratch.mkdir("ws/arena/start/a");
      scratch.write("out/store", "shared");
      for (const char* name : {"c", "d", "a/b"}) add_link(scratch, "out/store", cat("ws/arena/start/", name));
      const auto state = [&] { return describe_file(scratch.outside + "/store"); };
      const std::string before = state();
      const std::string transcript = transcript_of(scratch, confined, "closing", steps);
      return state() == before ? "" : cat(transcript, "before: ", before, "\nafter:  ", state());
    };
    bool changed_when_bare = false;
    for_all_sequences(setting, "outside", [&](const Steps& steps) {
      changed_when_bare = changed_when_bare || !change_outside(false, steps).empty();
      return change_outside(true, steps);
    });
    CHECK(changed_when_bare);
  });
}

}  // namespace
}  // namespace beneath::test
