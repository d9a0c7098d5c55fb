#pragma once

#include <pthread.h>

#include <atomic>
#include <functional>
#include <optional>
#include <string>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"

namespace beneath {

// The steps that follow a clone with kFirstNamespaces and do not depend on the policy.
class FreshNamespaces {
 public:
  FreshNamespaces() = default;
  FreshNamespaces(FreshNamespaces&&) = delete;
  ~FreshNamespaces() { join(); }

  // Maps the ids that we had before the clone.
  Result<> begin(uid_t uid, gid_t gid);
  // Starts to make an IPC namespace, and a network namespace with only loopback up. Those take as long as all the
  // mounts, so a thread makes them meanwhile.
  void order_slow_ones(bool with_network);
  // Enters them.
  Result<> finish();

 private:
  static constexpr int kNoOrder = -1;

  void order(int kinds);
  Result<> make_slow_ones();
  void join();

  std::atomic<int> kinds_ = kNoOrder;
  std::optional<pthread_t> thread_;
  Result<> made_;
  Fd own_proc_;
  Fd ipc_;
  Fd network_;
};

// Forks into new namespaces, and there calls `prepare`. If all of that works it returns nothing, in the child, which
// is PID 1; the parent only waits for it and exits. If any step fails it returns the reason, in the parent, which is as
// it was. On Ubuntu the first step succeeds and a later one fails.
std::optional<std::string> enter_namespaces(const std::function<Result<>(FreshNamespaces&)>& prepare);

}  // namespace beneath
