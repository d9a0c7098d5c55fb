#include "tests/runtime/support.hpp"

#include <sys/file.h>

#include <cstdlib>

#include "base/file.hpp"
#include "base/text.hpp"

namespace beneath::test {
namespace {

std::vector<DirEntry> entries_of(const std::string& path) {
  return must(list_directory(must(open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY)).get()));
}

std::string status_of(pid_t pid, const std::string& field) {
  const std::string status = read_file(AT_FDCWD, cat("/proc/", pid, "/status"), 1 << 16).value_or("");
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with(field + ':')) return std::string(split(trim(line.substr(field.size() + 1)), ' ').at(0));
  }
  return "";
}

}  // namespace

BundleOptions options_for(const Scratch& scratch) {
  ::setenv("HOME", scratch.home.c_str(), 1);
  ::setenv("PATH", "/usr/bin:/bin", 1);
  for (const char* name : {"XDG_CONFIG_HOME", "XDG_STATE_HOME"}) ::unsetenv(name);
  return {.start = scratch.root, .helper = program("sandbox-helper")};
}

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const DirEntry& entry : entries_of("/proc")) {
    const auto pid = parse_number<pid_t>(entry.name);
    if (pid && status_of(*pid, "PPid") == cat(parent)) children.push_back(*pid);
  }
  return children;
}

std::vector<pid_t> descendants_of(pid_t parent) {
  std::vector<pid_t> all = children_of(parent);
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (const pid_t child : children_of(all[i])) all.push_back(child);
  }
  return all;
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
