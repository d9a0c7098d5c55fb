#pragma once

#include <mutex>
#include <set>
#include <utility>

#include "sandbox-helper/broker/trapped_call.hpp"

namespace beneath::broker {

// System V IPC on a host without namespaces: a run reaches only the objects that it made, and they go when it ends.
class IpcCalls {
 public:
  enum class Kind { memory, semaphores, messages };

  IpcCalls() = default;
  IpcCalls(IpcCalls&&) = delete;
  ~IpcCalls();

  CallResult get(const TrappedCall& call, Kind kind);
  // For every call whose first argument is an id. `command` is that of a *ctl call.
  CallResult use(const TrappedCall& call, Kind kind, int command = -1);

 private:
  std::mutex mutex_;
  std::set<std::pair<Kind, int>> made_;
};

}  // namespace beneath::broker
