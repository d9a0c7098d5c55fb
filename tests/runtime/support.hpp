#pragma once

#include <string>
#include <vector>

#include "beneath/bundle.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {

// Makes the scratch home this process's own, and gives the options for a bundle on the scratch workspace.
BundleOptions options_for(const Scratch& scratch);

// Parents before their children.
std::vector<pid_t> descendants_of(pid_t parent);
// A zombie counts as gone.
bool is_running(pid_t pid);
std::size_t count_descriptors(pid_t pid);
// A figure in kB from /proc/PID/status, such as "VmRSS".
long memory_of(pid_t pid, const std::string& field);

// Whether a command's output says that the sandbox kept it from `path`, which with namespaces is not there at all.
inline bool was_barred(std::string_view output, const std::string& path) {
  return contains(output, path + ": Permission denied") || contains(output, path + ": No such file or directory");
}

// A command that touches `started` in its workdir, and leaves a detached process that holds a lock on it.
constexpr const char* kLingeringCommand = "setsid flock lock sh -c 'touch started; exec sleep 600' & sleep 600";
// Whether all that command's processes have gone.
bool lingering_has_ended(const Scratch& scratch);

}  // namespace beneath::test
