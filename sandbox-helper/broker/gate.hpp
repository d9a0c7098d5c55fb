#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "common/protect/protected_names.hpp"
#include "sandbox-helper/broker/context.hpp"
#include "sandbox-helper/broker/locate.hpp"

namespace beneath::broker {

// While it lives, no other broker of this workspace changes a name, so what was judged is still so when it is acted on.
class Turn {
 public:
  explicit Turn(int lock);
  Turn(Turn&&) = delete;
  ~Turn();

 private:
  int lock_;
};

// For a path that could not be located. What is missing may have been made by the time the kernel looks, and the caller
// would then be told EACCES.
inline CallResult unlocated(const Error& cause) {
  return cause.error_number == ENOENT ? CallResult(error(ENOENT)) : proceed();
}

// False with EAGAIN if it is open or mapped for writing, and with another errno value if that cannot be told.
bool is_closed(int file);
// Puts a new file of our own making under the name. `flags` are renameat2's.
Result<> put_content(int parent, const std::string& name, std::string_view content, mode_t mode, unsigned flags = 0);

// Decides, for every kind of file call, whether a location may be changed.
class Gate {
 public:
  Gate(const Context& context, DenialLog& log) : context_(context), log_(log) {}
  Gate(Gate&&) = delete;
  ~Gate();

  const Context& context() const { return context_; }
  Turn take_turn() const { return Turn(context_.turn_lock.get()); }
  // Read on first use, which is before the command has changed anything.
  ProtectedNames& names();

  // As locate(), but a path that the mount view hides is noted as denied.
  Result<Location> find(TrappedCall& call, const char* operation, int directory, const std::string& text, Last last,
                        std::uint64_t resolve = 0);
  // Whether it lies where this run may write at all. `creating` admits a name that is free in shared memory.
  bool is_inside(const Location& location, bool creating = false) const;
  // The same for an open file below a directory that may not be searched, which can be served only by its descriptor.
  bool is_inside_unsearchable(const Location& location) const;
  // For a location that is not inside. The kernel will refuse the call, and with the errno value that fits best.
  CallResult leave_to_kernel(const char* operation, const Location& location, bool worth_noting);
  // Whether it lies in the workspace or a grant. We can read a little more ourselves.
  bool may_read(const Location& location) const;
  // The rule of protected names that forbids the change, or nothing.
  std::optional<std::string> objection(const Location& location, Change change);
  // EACCES, and a note, if there is one.
  Result<> permit(const char* operation, const Location& location, Change change);
  Failure refuse(const char* operation, const std::string& path, std::string rule);
  DenialLog& log() { return log_; }

  void note_made(const Location& location);
  // Programs set the times and mode of the file that they have just made. No name of it can have become protected
  // since, so it need not be looked for and judged again.
  void note_newest(int file);
  bool is_newest(int file) const;
  void note_linked(const Status& before);
  bool has_foreign_links(const Status& status) const;
  // It has no name left, or only names that this run has judged by linking them.
  bool has_only_own_names(const Status& status) const;
  // Gives the name a copy of its own, if other names that this run did not make share the file. True if it did.
  Result<bool> detach(const Location& location, const Status& status, bool keep_content);

 private:
  bool is_shadow(const Place& place, std::string_view path) const;

  const Context& context_;
  DenialLog& log_;
  std::optional<ProtectedNames> names_;
  std::optional<FileId> newest_;
  std::map<FileId, std::uint32_t> own_links_;  // How many names each file was last known to have.
  std::map<std::string, FileId, std::less<>> shared_memory_;
};

}  // namespace beneath::broker
