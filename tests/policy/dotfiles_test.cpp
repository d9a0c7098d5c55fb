#include <unistd.h>

#include "common/base/text.hpp"
#include "tests/support/jobs.hpp"

namespace beneath::test {
namespace {

std::string code() { return script("policy/home.sh") + script("policy/dotfiles.sh"); }

// As the ordinary user, if there is one.
std::vector<Setting> on_each_shape() {
  const auto user = users().back();
  return {{"full", user}, {"no-userns", user}, {"container", user}};
}

TEST_CASE("a person's own settings carry over, and their credentials do not") { run_jobs(code(), {}, on_each_shape()); }

TEST_CASE("pnpm and Yarn 1 work with the user's store and files") {
  const Scratch tools;
  Launch install{{"npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix", tools.root, "--cache",
                  tools.outside, "pnpm@10", "yarn@1"}};
  // The caller's environment says which registry to use.
  for (char** entry = environ; *entry != nullptr; ++entry) install.env.emplace_back(*entry);
  CHECK_EXIT(Process(install).finish(), 0);
  const std::vector<std::string> prefix{"env", "PACKAGES=" + tools.root + "/node_modules"};
  SUBCASE("pnpm") { run_everywhere(prefix, code() + "real_pnpm", on_each_shape()); }
  SUBCASE("Yarn") { run_everywhere(prefix, code() + "real_yarn", on_each_shape()); }
}

// These need files that are root's, in a mount namespace of the test's own.
TEST_CASE("the system's own files" * doctest::skip(users().size() < 2)) {
  for (const char* function : {"ssh_config_of_root", "user_of_a_directory", "root_behind_a_closed_directory"}) {
    SUBCASE(function) { run_everywhere({}, code() + function, {{"full"}}); }
  }
}

}  // namespace
}  // namespace beneath::test
