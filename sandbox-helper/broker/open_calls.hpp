#pragma once

#include "sandbox-helper/broker/background.hpp"
#include "sandbox-helper/broker/vetting.hpp"

namespace beneath::broker {

// The open family. A command can open nothing for writing but devices, so all else is opened here and handed over.
class OpenCalls {
 public:
  OpenCalls(Gate& gate, Vetting& vetting, Background& background)
      : gate_(gate), vetting_(vetting), background_(background) {}

  Answer open(Call& call, int directory, std::uint64_t path, int flags, mode_t mode);
  Answer openat2(Call& call);

 private:
  struct Request {
    int flags;
    mode_t mode;
    std::uint64_t resolve = 0;
  };
  Answer serve(Call& call, int directory, std::uint64_t path, const Request& request, bool may_proceed);
  Answer open_inside(Call& call, const Location& location, const Request& request);
  Answer open_outside(Call& call, const Location& location, const Request& request);
  Answer open_for_reading(Call& call, const Request& request);
  Answer open_fifo(const Call& call, const Location& location, int flags);

  Gate& gate_;
  Vetting& vetting_;
  Background& background_;
};

}  // namespace beneath::broker
