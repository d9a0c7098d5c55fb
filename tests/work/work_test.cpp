// Each `job_NAME` of the scripts beside this file is a subcase; run one with `test-work --subcase=NAME`.

#include <unistd.h>

#include <list>

#include "base/file.hpp"
#include "base/text.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

std::string script(const char* name) {
  return must(read_file(AT_FDCWD, cat(BENEATH_SOURCE_DIR "/tests/work/", name), 1 << 20));
}

// In all settings side by side, since most of the time goes to compilers starting up.
void run_everywhere(const std::vector<std::string>& prefix, const std::string& code) {
  std::vector<std::string> argv = prefix;
  argv.insert(argv.end(), {"bash", "-Eeuo", "pipefail", "-c", cat(script("checks.sh"), code)});
  std::list<Scratch> places;
  std::list<Process> runs;
  in_every_setting([&](const Setting& setting) { runs.emplace_back(places.emplace_back(setting).launch(argv)); });
  auto run = runs.begin();
  for (const Scratch& place : places) {
    INFO(place.setting.label());
    CHECK_EXIT(run++->finish(), 0);
  }
}

void run_jobs(const char* file, const std::vector<std::string>& prefix) {
  const std::string code = script(file);
  for (const std::string_view line : split(code, '\n')) {
    if (!line.starts_with("job_")) continue;
    const std::string name(line.substr(4, line.find('(') - 4));
    SUBCASE(name.c_str()) { run_everywhere(prefix, cat(code, "job_", name)); }
  }
}

TEST_CASE("ordinary work needs no flags") { run_jobs("inside.sh", {program("beneath"), "run", "--"}); }

TEST_CASE("ordinary work meets the user's home, streams and keys") { run_jobs("outside.sh", {}); }

TEST_CASE("Bun, which opens each ancestor of its directory, starts while the home stays closed") {
  const Scratch tools;
  Launch install{{"npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix", tools.root, "--cache",
                  tools.outside, "bun@1"}};
  // The caller's environment says which registry to use.
  for (char** entry = environ; *entry != nullptr; ++entry) install.env.emplace_back(*entry);
  CHECK_EXIT(Process(install).finish(), 0);
  run_everywhere({"env", "PACKAGES=" + tools.root + "/node_modules"}, script("outside.sh") + "real_bun");
}

}  // namespace
}  // namespace beneath::test
