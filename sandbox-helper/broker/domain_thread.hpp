#pragma once

#include <pthread.h>

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "sandbox-helper/broker/listener.hpp"

namespace beneath::broker {

// A thread that keeps a Landlock domain as it was entered. The ruleset itself will not do, since it can be given more
// rules afterwards. The threads that this one starts are in that domain.
class DomainThread {
 public:
  // Enters `ruleset` on top of `outer`, which may be null. Fails as landlock_restrict_self does.
  static Result<std::shared_ptr<DomainThread>> enter(DomainThread* outer, int ruleset);
  DomainThread() = default;
  DomainThread(DomainThread&&) = delete;
  ~DomainThread();

  // On a new thread, so that a slow act holds up no other.
  CallResult run(const std::function<CallResult()>& act);

 private:
  using Body = std::function<void()>;
  // `body` must last as long as the thread.
  static std::optional<pthread_t> start(const Body& body);
  std::optional<pthread_t> start_inside(const Body& body);
  void keep(int ruleset);

  Body body_;
  std::optional<pthread_t> thread_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<int> entry_error_;
  const Body* order_ = nullptr;
  std::optional<std::optional<pthread_t>> started_;  // The answer to the order.
  bool ending_ = false;
};

}  // namespace beneath::broker
