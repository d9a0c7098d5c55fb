#include "common/base/text.hpp"
#include "tests/support/jobs.hpp"

namespace beneath::test {
namespace {

std::string prelude() { return cat("TREES=", shell_quote(script("undo/trees.py")), '\n', script("undo/common.sh")); }

TEST_CASE("steps and undo") { run_jobs(prelude() + script("undo/undo.sh")); }

TEST_CASE("the commands around undo") {
  run_jobs(prelude() + script("undo/commands.sh"), {}, {{.user = users().back()}});
}

}  // namespace
}  // namespace beneath::test
