// Each `job_NAME` of the scripts beside this file is a subcase; run one with `test-work --subcase=NAME`.

#include <unistd.h>

#include "tests/support/jobs.hpp"

namespace beneath::test {
namespace {

TEST_CASE("ordinary work needs no flags") { run_jobs(script("work/inside.sh"), {program("beneath"), "run", "--"}); }

TEST_CASE("ordinary work meets the user's home, streams and keys") { run_jobs(script("work/outside.sh")); }

TEST_CASE("Bun, which opens each ancestor of its directory, starts while the home stays closed") {
  const Scratch tools;
  Launch install{{"npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix", tools.root, "--cache",
                  tools.outside, "bun@1"}};
  // The caller's environment says which registry to use.
  for (char** entry = environ; *entry != nullptr; ++entry) install.env.emplace_back(*entry);
  CHECK_EXIT(Process(install).finish(), 0);
  run_everywhere({"env", "PACKAGES=" + tools.root + "/node_modules"}, script("work/outside.sh") + "real_bun");
}

}  // namespace
}  // namespace beneath::test
