#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/wire.hpp"

// A step's log is a Header and then Records, each behind its length. It outlasts the program that wrote it, so any
// change to these types, or to their encoding, needs a new kVersion. Paths are absolute, with no links in them.
namespace beneath::journal {

constexpr std::uint32_t kVersion = 1;
using StepId = std::uint32_t;

struct Header {
  std::int64_t started = 0;  // In nanoseconds since 1970, as all times here.
  std::string command;
  std::vector<std::string> places;  // The writable trees besides the root.
  std::vector<std::string> unprotect;
  std::vector<StepId> undoes;  // Empty unless the step is an undo.
  bool only_some_paths = false;
  WIRE_FIELDS(started, command, places, unprotect, undoes, only_some_paths)
};

// Enough to tell that a file has been changed. A directory's has only the mode.
struct Stamp {
  std::uint32_t mode = 0;  // 0 if nothing is there.
  std::uint64_t size = 0;
  std::int64_t modified = 0;
  WIRE_FIELDS(mode, size, modified)
  bool operator==(const Stamp&) const = default;
};

struct Attribute {
  std::string name;
  std::string value;
  WIRE_FIELDS(name, value)
  auto operator<=>(const Attribute&) const = default;
};

struct State {
  Stamp stamp;
  std::uint64_t inode = 0;  // A hash of the file's identity. 0 if only the stamp was taken.
  std::uint32_t links = 0;
  std::uint32_t owner = 0;
  std::uint32_t group = 0;
  std::uint32_t flags = 0;
  std::vector<Attribute> attributes;  // Sorted.
  std::string target;                 // Of a symbolic link.
  std::string content;                // Its name in the step's directory, if it was saved.
  bool is_original = false;           // That is the very file, not a copy.
  bool was_protected = false;         // So no command chose what it holds.
  WIRE_FIELDS(stamp, inode, links, owner, group, flags, attributes, target, content, is_original, was_protected)
};

// A change is recorded before it is made.
struct Record {
  enum class Kind : std::uint8_t {
    made,
    rewritten,  // Its content may change.
    adjusted,   // Only its mode or attributes may.
    removed,
    moved,      // To `other`.
    exchanged,  // With `other`.
    left,       // The stamp of what the step has left there.
    cancelled,  // The change with this serial failed.
    ended,
    cut_short,  // In place of `ended`, if records may be missing or an undo did not get to its end.
    last = cut_short,
  };
  Kind kind = Kind::made;
  std::uint64_t serial = 0;  // The records of one change share it.
  std::string path;
  std::string other;
  bool ignored = false;  // By git.
  State state;           // From before the change.
  WIRE_FIELDS(kind, serial, path, other, ignored, state)
};

void append_header(std::string& log, const Header& header);
void append_record(std::string& log, const Record& record);
// Each takes what it returns off the front of `log`. A record that is torn is nothing, and stays.
Result<Header> take_header(std::string_view& log);
std::optional<Record> take_record(std::string_view& log);

}  // namespace beneath::journal
