#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace beneath {

// The value after "KEY:" in a status or fdinfo file of /proc; empty if there is none.
std::string_view proc_field(std::string_view text, std::string_view key);

struct Kin {
  pid_t parent;
  pid_t group;
};
// For a process or a thread; nothing if there is no such one.
std::optional<Kin> kin_of(pid_t pid);
bool descends_from(pid_t pid, pid_t ancestor);
std::vector<pid_t> descendants();
std::vector<pid_t> threads_of(pid_t process);

struct OpenFile {
  pid_t process;
  int fd;
  std::string name;  // The kernel's.
};
std::vector<OpenFile> files_of_descendants();

// Kills and reaps all that descends from this process, which is a subreaper or PID 1. Returns whether
// any was still alive.
bool end_descendants();

}  // namespace beneath
