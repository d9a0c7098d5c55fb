#include "tests/support/jobs.hpp"

#include <list>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace beneath::test {

std::string script(const std::string& path) {
  return must(read_file(AT_FDCWD, cat(BENEATH_SOURCE_DIR "/tests/", path), 1 << 20));
}

std::vector<Setting> every_setting() {
  std::vector<Setting> settings;
  in_every_setting([&](const Setting& setting) { settings.push_back(setting); });
  return settings;
}

void run_everywhere(const std::vector<std::string>& prefix, const std::string& code,
                    const std::vector<Setting>& settings) {
  std::vector<std::string> argv = prefix;
  argv.insert(argv.end(), {"bash", "-Eeuo", "pipefail", "-c", cat(script("support/checks.sh"), code)});
  std::list<Scratch> places;
  std::list<Process> runs;
  for (const Setting& setting : settings) {
    Launch launch = places.emplace_back(setting).launch(argv);
    launch.env.push_back("SHAPE=" + setting.shape);
    runs.emplace_back(launch);
  }
  auto run = runs.begin();
  for (const Scratch& place : places) {
    INFO(place.setting.label());
    CHECK_EXIT(run++->finish(), 0);
  }
}

void run_jobs(const std::string& code, const std::vector<std::string>& prefix, const std::vector<Setting>& settings) {
  for (const std::string_view line : split(code, '\n')) {
    if (!line.starts_with("job_")) continue;
    const std::string name(line.substr(4, line.find('(') - 4));
    SUBCASE(name.c_str()) { run_everywhere(prefix, cat(code, "job_", name), settings); }
  }
}

}  // namespace beneath::test
