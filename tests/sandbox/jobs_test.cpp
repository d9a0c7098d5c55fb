#include "tests/support/jobs.hpp"

#include <unistd.h>

#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath::test {
namespace {

std::vector<std::string> prefix() { return {"env", cat("PROGRAMS=", parent_of(program("guest")))}; }

std::string code_of(const char* name) { return script("sandbox/common.sh") + script(cat("sandbox/", name)); }

void run_on_host(const char* function, const std::vector<Setting>& settings) {
  run_everywhere(prefix(), cat(code_of("planting.sh"), script("sandbox/hosts.sh"), function), settings);
}

std::vector<Setting> settings_on(const char* shape) {
  std::vector<Setting> settings;
  for (const auto user : users()) settings.push_back({shape, user});
  return settings;
}

TEST_CASE("beneath run") { run_jobs(code_of("run.sh"), prefix()); }
TEST_CASE("everyday git works") { run_jobs(code_of("git.sh"), prefix()); }
TEST_CASE("nothing can be planted") { run_jobs(code_of("planting.sh"), prefix()); }
TEST_CASE("the lifetime of a run") { run_jobs(code_of("lifetime.sh"), prefix()); }
TEST_CASE("unusual calls") { run_jobs(code_of("calls.sh"), prefix()); }
TEST_CASE("the same answers as unconfined") { run_jobs(code_of("answers.sh"), prefix()); }
TEST_CASE("/tmp works") { run_jobs(code_of("tmp.sh"), prefix()); }
TEST_CASE("Beneath inside Beneath") { run_jobs(code_of("nested.sh"), prefix()); }

TEST_CASE("without a listener it refuses, and with the waiver what exists still holds") {
  run_on_host("without_a_listener", settings_on("no-listener"));
}

TEST_CASE("the launcher may be process 1") { run_on_host("as_process_one", settings_on("full")); }

TEST_CASE("uid 0 becomes the root's owner" * doctest::skip(::getuid() != 0)) {
  run_on_host("as_root_on_another_users_root", {{"full"}, {"no-userns"}, {"container"}});
}

}  // namespace
}  // namespace beneath::test
