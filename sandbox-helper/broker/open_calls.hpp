#pragma once

#include "sandbox-helper/broker/commit.hpp"
#include "sandbox-helper/broker/fifos.hpp"
#include "sandbox-helper/broker/stand_ins.hpp"

namespace beneath::broker {

// The open family. A command can open nothing for writing but devices, so all else is opened by the broker and handed
// over. What changes a writable tree goes to the commit point; FIFOs, terminals and files of /proc are opened here.
class OpenCalls {
 public:
  OpenCalls(const Bounds& bounds, Committer& committer)
      : bounds_(bounds), context_(bounds.context()), committer_(committer), stand_ins_(context_) {}

  CallResult open(TrappedCall& call, int directory, std::uint64_t path, int flags, mode_t mode);
  CallResult openat2(TrappedCall& call);

 private:
  CallResult serve(TrappedCall& call, Subject subject, std::uint64_t path, const Open& how, bool may_proceed);
  CallResult open_elsewhere(TrappedCall& call, Entry& entry, const Open& how);
  CallResult open_terminal(TrappedCall& call, const Entry& entry, const Open& how);
  CallResult open_for_reading(TrappedCall& call, Subject subject, int flags);
  CallResult leave_read_to_kernel(TrappedCall& call, Subject subject, std::uint64_t path, int flags) const;

  const Bounds& bounds_;
  const Context& context_;
  Committer& committer_;
  Fifos fifos_;
  const StandIns stand_ins_;
};

}  // namespace beneath::broker
