#pragma once

#include "sandbox-helper/broker/anonymous_files.hpp"
#include "sandbox-helper/broker/bounds.hpp"

namespace beneath::broker {

// The calls that read by a path unseen by Landlock, where no mount view hides the host: extended attributes, and
// inotify, whose watches tell the names in a directory.
class LookCalls {
 public:
  explicit LookCalls(const Bounds& bounds)
      : bounds_(bounds), instances_("anon_inode:inotify", bounds.context().host.pidfd_getfd) {}

  CallResult get_attribute(TrappedCall& call, Last last) const;
  CallResult list_attributes(TrappedCall& call, Last last) const;
  CallResult make_instance(int flags);
  CallResult add_watch(TrappedCall& call);

 private:
  Result<Location> find(TrappedCall& call, int index, Last last) const;

  const Bounds& bounds_;
  AnonymousFiles instances_;
};

}  // namespace beneath::broker
