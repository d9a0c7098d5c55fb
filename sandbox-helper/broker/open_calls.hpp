#pragma once

#include "sandbox-helper/broker/background.hpp"
#include "sandbox-helper/broker/vetting.hpp"

namespace beneath::broker {

// The open family. A command can open nothing for writing but devices, so all else is opened here and handed over.
class OpenCalls {
 public:
  OpenCalls(Gate& gate, Vetting& vetting, Background& background)
      : gate_(gate), vetting_(vetting), background_(background) {}

  CallResult open(TrappedCall& call, int directory, std::uint64_t path, int flags, mode_t mode);
  CallResult openat2(TrappedCall& call);

 private:
  struct OpenRequest {
    int flags;
    mode_t mode;
    std::uint64_t resolve = 0;
  };
  CallResult serve(TrappedCall& call, int directory, std::uint64_t path, const OpenRequest& request, bool may_proceed);
  CallResult open_inside(TrappedCall& call, const Location& location, const OpenRequest& request);
  CallResult open_outside(TrappedCall& call, const Location& location, const OpenRequest& request);
  CallResult open_for_reading(TrappedCall& call, const OpenRequest& request);
  CallResult open_fifo(const TrappedCall& call, const Location& location, int flags);

  Gate& gate_;
  Vetting& vetting_;
  Background& background_;
};

}  // namespace beneath::broker
