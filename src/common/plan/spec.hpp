#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/wire.hpp"
#include "common/protect/protection.hpp"

namespace beneath {

enum class Access : std::uint8_t {
  name_only,  // The links on the way to the path exist in a mount view; nothing becomes readable.
  read,       // Read, list and execute.
  write,
  last = write,
};

struct Grant {
  std::string path;  // Absolute; links in it are followed, and are made again in a mount view.
  Access access = Access::read;
  bool required = false;  // If not, a path that cannot be opened is passed over.
  WIRE_FIELDS(path, access, required)
};

// A file or directory that confined code puts in the private home before the command starts.
struct Seed {
  enum class Kind : std::uint8_t { directory, file_if_missing, file, symlink, program, absent, last = absent };
  Kind kind = Kind::file;
  std::string path;     // From the private home. Missing parents are made.
  std::string content;  // For a symlink, its target.
  WIRE_FIELDS(kind, path, content)
};

// What the sandbox reads in place of a file.
struct StandIn {
  std::string path;  // Absolute.
  std::string content;
  WIRE_FIELDS(path, content)
};

// A name that a mount view has for something in the private home, unless a grant shows what is really there.
struct ViewLink {
  std::string path;
  std::string target;
  std::string variable;  // If there is one, it is set to `path` where the link could be made.
  WIRE_FIELDS(path, target, variable)
};

// For the user, on a setting of theirs that is not carried over.
struct Note {
  std::string heading;
  std::string item;
  bool every_run = false;
  WIRE_FIELDS(heading, item, every_run)
  bool operator==(const Note&) const = default;
};

struct UndoSpec {
  std::string store;       // The journal's directory, which the helper makes.
  std::int64_t limit = 0;  // In bytes. With 0, nothing is recorded.
  std::int32_t launcher = 0;
  WIRE_FIELDS(store, limit, launcher)
};

// A policy compiled for one workspace: all that sandbox-helper is told. The helper itself adds the root and its git
// directories, the private home and temp directory, /proc and /dev.
struct Spec {
  Protection names;  // Holds the root.
  bool read_only = false;
  std::vector<Grant> grants;
  // The helper makes this (mode 0700, refused if another user owns it) and the private home, `state_dir`/home.
  std::string state_dir;
  std::string temp_base = "/tmp";  // Where the private temp directory goes on a host without namespaces.
  std::vector<Seed> seeds;
  std::vector<StandIn> stand_ins;
  std::vector<StandIn> view_files;  // Stand-ins that only a mount view needs.
  std::vector<ViewLink> view_links;
  std::vector<Note> notes;
  std::vector<std::string> env;  // NAME=VALUE. The helper adds HOME, TMPDIR, PWD and the proxy's variables.
  bool net_all = false;
  std::vector<std::string> allow_host;
  std::vector<std::uint16_t> allow_port;
  std::vector<std::uint16_t> publish;
  std::vector<std::string> allow_socket;  // Absolute.
  std::vector<std::string> waive;
  bool become = false;  // As uid 0 on another user's root, the helper first takes these ids.
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  // The flags in use that narrow or widen the defaults, such as "--read-only". Inside another Beneath they are
  // refused unless the outer one has them too.
  std::vector<std::string> departures;
  UndoSpec undo;
  WIRE_FIELDS(names, read_only, grants, state_dir, temp_base, seeds, stand_ins, view_files, view_links, notes, env,
              net_all, allow_host, allow_port, publish, allow_socket, waive, become, uid, gid, departures, undo)

  const std::string& root() const { return names.root; }
  std::string home() const { return state_dir + "/home"; }
};

}  // namespace beneath
