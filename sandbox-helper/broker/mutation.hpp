#pragma once

#include <fcntl.h>
#include <linux/fs.h>

#include <array>
#include <ctime>
#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "sandbox-helper/broker/locate.hpp"

// A change to a writable tree, as a value. It holds copies of the call's arguments, and nothing has been looked up yet.
namespace beneath::broker {

// What a call names: a descriptor, or a path from one.
struct Subject {
  int fd = AT_FDCWD;
  std::optional<std::string> path;
  Last last = Last::entry;
  bool may_be_empty = false;  // Then an empty path means `fd`, which may be O_PATH.
  std::uint64_t resolve = 0;  // openat2's flags.
};

// These make a name.
struct MakeDirectory {
  mode_t mode;
};
struct MakeNode {
  mode_t mode;
  dev_t device;
};
struct MakeSymlink {
  std::string target;
};
struct MakeByHand {  // A socket, or a file that comes back from the journal.
  std::function<long(const Location&)> make;
};
struct MakeLink {};

// The broker's own: puts judged content under the name, in place of whatever is there.
struct Install {
  std::string_view content;
  mode_t mode;
  int file;  // One with no name that holds just that, or -1.
};
struct Rename {
  unsigned flags;
};
struct Remove {
  int flags;
};
struct Open {
  int flags;
  mode_t mode;

  static constexpr int kTmpfile = O_TMPFILE & ~O_DIRECTORY;
  bool has(int bits) const { return (flags & bits) != 0; }
  bool is_exclusive() const { return has(O_CREAT) && has(O_EXCL); }
  bool is_for_changing() const { return has(O_ACCMODE | O_TRUNC); }
};

// These change a file under all its names.
struct Truncate {
  off_t length;
};
struct SetMode {
  mode_t mode;
};
struct SetOwner {
  uid_t owner;
  gid_t group;
};
struct SetTimes {
  std::array<timespec, 2> times;
};
struct SetAttribute {
  std::string name;
  std::string value;
  int flags;
};
struct RemoveAttribute {
  std::string name;
};
struct SetInodeFlags {
  std::uint32_t request;
  fsxattr value;
};

using Action = std::variant<MakeDirectory, MakeNode, MakeSymlink, MakeByHand, MakeLink, Install, Rename, Remove, Open,
                            Truncate, SetMode, SetOwner, SetTimes, SetAttribute, RemoveAttribute, SetInodeFlags>;

enum class Author : std::uint8_t {
  command,
  undo,  // Its paths lead through no link, and the broker keeps what it opens.
  user,  // The same, for an undo that puts back the user's own: protected names do not bar it.
};

struct Mutation {
  const char* operation;  // As a denial names it.
  Action action;
  Subject subject;                // For a link or a rename, the new name.
  std::optional<Subject> source;  // For those, the old one.
  Author author = Author::command;

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&action);
  }
  template <class... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(action) || ...);
  }
  bool only_makes_name() const { return is<MakeDirectory, MakeNode, MakeSymlink, MakeByHand>(); }
  bool is_on_names() const { return only_makes_name() || is<MakeLink, Install, Rename, Remove>(); }
};

// Where a subject leads, and what is there. While the commit point holds its locks, no sandbox can change either.
struct Entry : Location {
  std::optional<Status> file;  // Not looked up for a call that fails by itself if there is one.
  int why_missing = ENOENT;

  bool is(mode_t type) const { return file && (file->stx_mode & S_IFMT) == type; }
};

struct Site {
  Entry at;
  Entry from;  // For a link or a rename.
};

// For a change of our own, at the last name of `path` in that directory.
Site site_of(int directory, const std::string& path);

// Whether it would change the content, mode or attributes of the file that is there. Times do not count.
bool alters_file(const Mutation& mutation, const Entry& entry);
// Whether it would make a name where there is none.
bool creates_name(const Mutation& mutation, const Entry& entry);

}  // namespace beneath::broker
