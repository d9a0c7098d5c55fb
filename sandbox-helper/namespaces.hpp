#pragma once

#include <pthread.h>

#include <functional>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace beneath {

// The steps that follow a clone with kFirstNamespaces and do not depend on the policy.
class FreshNamespaces {
 public:
  FreshNamespaces() = default;
  FreshNamespaces(FreshNamespaces&&) = delete;
  ~FreshNamespaces() { join(); }

  // Maps the ids that we had before the clone, and starts to make IPC and network namespaces. Those take as long as
  // all the mounts, so a thread makes them meanwhile.
  Result<> begin(uid_t uid, gid_t gid);
  // Enters them. Only loopback is up in the network's.
  Result<> finish(bool with_network);

 private:
  Result<> make_slow_ones();
  void join();

  std::optional<pthread_t> thread_;
  Result<> made_;
  Fd own_proc_;
  Fd ipc_;
  Fd network_;
};

// Forks into new namespaces, and there calls `furnish`. If all of that works it returns nothing, in the child, which
// is PID 1; the parent only waits for it and exits. If any step fails it returns the reason, in the parent, which is as
// it was. On Ubuntu the first step succeeds and a later one fails.
std::optional<std::string> enter_namespaces(const std::function<Result<>(FreshNamespaces&)>& furnish);

}  // namespace beneath
