#include "tests/runtime/support.hpp"

#include <sys/file.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace beneath::test {
namespace {

std::vector<DirEntry> entries_of(const std::string& path) {
  return must(list_directory(must(open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY)).get()));
}

std::string status_of(pid_t pid, const std::string& field) {
  const std::string status = read_file(AT_FDCWD, cat("/proc/", pid, "/status"), 1 << 16).value_or("");
  const std::size_t at = status.find(cat('\n', field, ':'));
  if (at == std::string::npos) return "";
  const std::string_view value = trim(std::string_view(status).substr(at + field.size() + 2));
  return std::string(value.substr(0, value.find_first_of(" \n")));
}

}  // namespace

BundleOptions options_for(const Scratch& scratch) {
  // The variables of whoever runs the tests would be carried into the sandbox, or be remarked on.
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) names.emplace_back(*entry, std::strcspn(*entry, "="));
  for (const std::string& name : names) {
    if (!is_listed("BENEATH_* TMPDIR ASAN_* LSAN_* TSAN_* UBSAN_*", name)) ::unsetenv(name.c_str());
  }
  ::setenv("HOME", scratch.home.c_str(), 1);
  ::setenv("PATH", "/usr/bin:/bin", 1);
  return {.start = scratch.root, .helper = program("sandbox-helper")};
}

std::vector<pid_t> descendants_of(pid_t parent) {
  std::multimap<pid_t, pid_t> children;
  for (const DirEntry& entry : entries_of("/proc")) {
    const auto pid = parse_number<pid_t>(entry.name);
    if (pid) children.emplace(parse_number<pid_t>(status_of(*pid, "PPid")).value_or(0), *pid);
  }
  std::vector<pid_t> all{parent};
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (auto [child, end] = children.equal_range(all[i]); child != end; ++child) all.push_back(child->second);
  }
  return {all.begin() + 1, all.end()};
}

bool is_running(pid_t pid) {
  const std::string state = status_of(pid, "State");
  return !state.empty() && state != "Z";
}

std::size_t count_descriptors(pid_t pid) { return entries_of(cat("/proc/", pid, "/fd")).size(); }

long memory_of(pid_t pid, const std::string& field) { return parse_number<long>(status_of(pid, field)).value_or(0); }

bool lingering_has_ended(const Scratch& scratch) {
  const Fd lock = must(open_at(AT_FDCWD, scratch.root + "/lock", O_RDONLY));
  return ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0;
}

}  // namespace beneath::test
