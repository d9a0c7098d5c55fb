#pragma once

#include <variant>

#include "sandbox-helper/broker/bounds.hpp"
#include "sandbox-helper/broker/mutation.hpp"

// The first step of a commit: where a mutation's subjects lead, and whether that is a writable tree at all.
namespace beneath::broker {

// It changes no writable tree. Its subject is a device or a FIFO, say, or lies outside, or cannot be found.
struct Elsewhere {
  Result<Entry> entry;
};
// The call's result, if that is settled already.
using Survey = std::variant<Site, CallResult, Elsewhere>;

// `file` is the subject's open file, if the call names it by a descriptor alone.
Survey survey(TrappedCall& call, const Bounds& bounds, const Mutation& mutation, const Fd& file);

// For a path that could not be located. What is missing may have been made by the time the kernel looks, and the caller
// would then be told EACCES.
inline CallResult unlocated(const Error& cause) {
  return cause.error_number == ENOENT ? CallResult(error(ENOENT)) : proceed();
}

// As Bounds::is_inside, but also for a file that can be reached only by its descriptor.
bool is_in_writable_tree(const Bounds& bounds, const Entry& entry, bool creating = false);
// Whether its directory is still where it was found.
bool has_same_path(const Places& places, const Entry& entry);
// Whether the name still leads to the file that was surveyed. If so, takes the file's status anew.
bool is_still_there(Entry& entry);

// The caller's open file, or at least an O_PATH descriptor for it. EBADF if it is not open, or only with O_PATH.
Result<Fd> open_file_of(TrappedCall& call, const Host& host, int fd);
// Where a subject with a path leads. With an `operation`, one that the mount view hides is noted as denied.
Result<Location> locate_subject(TrappedCall& call, const Bounds& bounds, const char* operation, const Subject& subject);

}  // namespace beneath::broker
