#pragma once

#include <string>
#include <vector>

#include "tests/support/fixture.hpp"

// Tests that are written in bash. Each runs after support/checks.sh, and fails at its first failing command.
namespace beneath::test {

// The text of a file under tests/.
std::string script(const std::string& path);

// The settings of in_every_setting.
std::vector<Setting> every_setting();

// Runs `code` behind `prefix`, in a scratch directory for each setting. They run side by side.
void run_everywhere(const std::vector<std::string>& prefix, const std::string& code,
                    const std::vector<Setting>& settings = every_setting());

// Each function `job_NAME` of `code` is a subcase; run one with `--subcase=NAME`.
void run_jobs(const std::string& code, const std::vector<std::string>& prefix = {},
              const std::vector<Setting>& settings = every_setting());

}  // namespace beneath::test
