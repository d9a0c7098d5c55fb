#pragma once

#include <map>
#include <mutex>

#include "sandbox-helper/broker/context.hpp"
#include "sandbox-helper/broker/locate.hpp"

namespace beneath::broker {

// Where a job may write and read at all.
class Bounds {
 public:
  Bounds(const Context& context, DenialLog& log) : context_(context), log_(log) {}
  Bounds(Bounds&&) = delete;
  ~Bounds();

  const Context& context() const { return context_; }
  DenialLog& log() const { return log_; }

  // As locate(), but a path that the mount view hides is noted as denied.
  Result<Location> find(TrappedCall& call, const char* operation, int directory, const std::string& text, Last last,
                        std::uint64_t resolve = 0) const;

  // `creating` admits a name that is free in a shared directory.
  bool is_inside(const Location& location, bool creating = false) const;
  // The same for an open file below a directory that may not be searched, which can be served only by its descriptor.
  bool is_inside_unsearchable(const Location& location) const;
  // Whether it is a terminal that this sandbox made.
  bool is_own_terminal(const Location& location) const;
  // Whether it lies in the workspace or a grant. We can read a little more ourselves.
  bool may_read(const Location& location) const;

  // For a location that is not inside. The kernel will refuse the call, and with the errno value that fits best.
  CallResult leave_to_kernel(const char* operation, const Location& location, bool worth_noting) const;
  // In a shared directory, only what the job made is its own.
  void note_made(const Location& location);

 private:
  bool is_shadow(const Place& place, std::string_view path) const;

  const Context& context_;
  DenialLog& log_;
  mutable std::mutex mutex_;
  std::map<std::string, FileId, std::less<>> own_entries_;
};

}  // namespace beneath::broker
