#include "tests/support/jobs.hpp"

#include <cstdlib>

#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath::test {
namespace {

// With the system's git, and with the one in $BENEATH_NEWEST_GIT if that is set. The rules are the same on every shape,
// so each shape and each user is taken once.
void run_with_each_git(const char* name) {
  const std::string code = script("sandbox/common.sh") + script("protect/common.sh") + script(cat("protect/", name));
  std::vector<std::string> prefix{"env"};
  for (const char* variable : {"SEEDS", "FIRST_SEED"}) {
    if (const char* value = std::getenv(variable)) prefix.push_back(cat(variable, '=', value));
  }
  const char* newest = std::getenv("BENEATH_NEWEST_GIT");
  SUBCASE("system") { run_jobs(code, prefix, {{"full", users().back()}, {"container", users().front()}}); }
  if (newest == nullptr) return;
  prefix.push_back(cat("PATH=", newest, ':', parent_of(program("beneath")), ":/usr/bin:/bin"));
  SUBCASE("newest") { run_jobs(code, prefix, {{"no-userns", users().back()}}); }
}

TEST_CASE("versions that the user had") { run_with_each_git("versions.sh"); }
TEST_CASE("content that poses as a version") { run_with_each_git("laundering.sh"); }
TEST_CASE("repositories of every kind") { run_with_each_git("repositories.sh"); }
TEST_CASE("property: nothing can be planted") { run_with_each_git("planting_property.sh"); }
TEST_CASE("property: everyday git is as it is unconfined") { run_with_each_git("everyday_property.sh"); }

}  // namespace
}  // namespace beneath::test
