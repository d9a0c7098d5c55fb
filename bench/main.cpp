// bench TOP CACHE SCRATCH [--quick] [ROW...], as scripts/bench runs it.

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "bench/rows.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace beneath::bench {
namespace {

std::string figure(double value, const char* unit) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), value < 999.5 ? "%.3g%s" : "%.0f%s", value, unit);
  return text.data();
}

std::string amount(double value, Row::Unit unit) {
  if (unit == Row::Unit::bytes) return figure(value / (1 << 20), " MiB");
  if (unit == Row::Unit::bytes_per_second) return figure(value / 1e9, " GB/s");
  return value < 1e-3 ? figure(value * 1e6, " µs") : figure(value * 1e3, " ms");
}

std::string describe(const Row& row, Pair pair) {
  const double ratio = pair.ours / pair.peer;
  const bool floor = row.unit == Row::Unit::bytes_per_second;
  const bool met = floor ? ratio >= row.target : ratio <= row.target;
  return cat(
      "| `", row.name, "` | ", amount(pair.ours, row.unit), " | ", row.peer, " | ", amount(pair.peer, row.unit), " | ",
      figure(ratio, "x"), " | ",
      row.target == 0 ? "none | " : cat(floor ? "≥ " : "≤ ", figure(row.target, "x"), met ? " | yes" : " | **no**"),
      " |");
}

int run(Argv words) {
  if (!words.empty() && words[0] == "--serve") return serve_command({words.begin() + 1, words.end()});
  if (words.size() < 4) throw std::runtime_error("run this through scripts/bench");
  const Setup setup{words[0], checked(real_path(words[1])), checked(real_path(words[2])), words[3],
                    std::erase(words, "--quick") > 0};
  const Argv wanted(words.begin() + 4, words.end());
  std::vector<Row> rows = all_rows(setup);
  for (const std::string& start : wanted) {
    if (std::ranges::any_of(rows, [&](const Row& row) { return row.name.starts_with(start); })) continue;
    std::string message = cat("no row starts with '", start, "'; the rows are");
    for (const Row& row : rows) message += " " + row.name;
    throw std::runtime_error(message);
  }

  // No configuration of the user's applies, so the policy is the default one.
  checked(make_directories(setup.scratch + "/home", 0700));
  ::setenv("HOME", (setup.scratch + "/home").c_str(), 1);
  for (const char* name : {"XDG_CONFIG_HOME", "XDG_STATE_HOME", "RIPGREP_CONFIG_PATH"}) ::unsetenv(name);

  int status = 0;
  std::puts("| row | Beneath | peer | its figure | ratio | target | met |\n|---|--:|---|--:|--:|--:|---|");
  for (const Row& row : rows) {
    const auto names_it = [&](const std::string& start) { return row.name.starts_with(start); };
    if (!wanted.empty() && std::ranges::none_of(wanted, names_it)) continue;
    try {
      std::puts(describe(row, row.measure()).c_str());
    } catch (const std::runtime_error& error) {
      std::printf("| `%s` | failed | | | | | **no** |\n", row.name.c_str());
      std::fprintf(stderr, "bench: %s\n", printable(clip(error.what(), 1000)).c_str());
      status = 1;
    }
    std::fflush(stdout);
  }
  return status;
}

}  // namespace
}  // namespace beneath::bench

int main(int argc, char** argv) try {
  // A handler, unlike SIG_IGN, does not pass on to the programs being measured.
  std::signal(SIGPIPE, [](int) {});
  return beneath::bench::run({argv + 1, argv + argc});
} catch (const std::runtime_error& error) {
  std::fprintf(stderr, "bench: %s\n", error.what());
  return 2;
}
