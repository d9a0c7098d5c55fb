#pragma once

#include "sandbox-helper/broker/context.hpp"
#include "sandbox-helper/broker/locate.hpp"

namespace beneath::broker {

// Where a job may write and read at all.
class Bounds {
 public:
  Bounds(const Context& context, DenialLog& log) : context_(context), log_(log) {}

  const Context& context() const { return context_; }
  DenialLog& log() const { return log_; }

  // As locate(), but a path that the mount view hides is noted as denied.
  Result<Location> find(TrappedCall& call, const char* operation, int directory, const std::string& text, Last last,
                        std::uint64_t resolve = 0) const;

  // `creating` admits a name that is free in a shared directory.
  bool is_inside(const Location& location, bool creating = false) const;
  // Whether its name may be given or taken, which for a whole place is a change of the directory above.
  bool has_name_inside(const Location& location, bool creating = false) const;
  // The same as is_inside for an open file below a directory that may not be searched, which can be served only by its
  // descriptor.
  bool is_inside_unsearchable(const Location& location) const;
  // Whether it is a terminal that this sandbox made.
  bool is_own_terminal(const Location& location) const;
  // Whether it lies in the workspace or a grant. We can read a little more ourselves.
  bool may_read(const Location& location) const;

  // For a location that is not inside. The kernel will refuse the call, and with the errno value that fits best.
  CallResult leave_to_kernel(const char* operation, const Location& location, bool worth_noting) const;
  // Whether it is an entry of a directory that is shared with the host. Of those, only what the sandbox made is inside.
  bool is_shared_entry(const Location& location) const;
  void note_made(const Location& location) const;

 private:
  bool is_shadow(const Place& place, std::string_view path) const;

  const Context& context_;
  DenialLog& log_;
};

}  // namespace beneath::broker
