#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace beneath {

struct SessionInfo {
  std::string id;
  std::string title;         // If none was given, taken from the first call.
  std::string workdir;       // From the root; "." for the root itself.
  std::int64_t updated = 0;  // Seconds since 1970.
  std::int64_t calls = 0;
};

struct HistoryEntry {
  std::int64_t time = 0;  // Seconds since 1970.
  std::string tool;
  std::string subject;    // The command, pattern or path.
  std::string arguments;  // JSON, with long strings cut.
  std::string code;       // As name_of(Code) spells it.
  std::string content;
  std::string metadata;  // JSON.
  bool compacted = false;
};

struct Session {
  SessionInfo info;
  std::vector<HistoryEntry> history;  // Oldest first.
};

struct Compaction {
  std::int64_t entries = 0;  // How many were folded.
  std::int64_t bytes_saved = 0;
};

}  // namespace beneath
