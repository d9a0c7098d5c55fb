#pragma once

#include <pthread.h>

#include <atomic>
#include <functional>
#include <list>

#include "sandbox-helper/broker/trapped_call.hpp"

namespace beneath::broker {

// Calls that may block, such as opening a FIFO, each on a thread of its own.
class Background {
 public:
  explicit Background(const Listener& listener) : listener_(listener) {}
  Background(Background&&) = delete;

  // `work` gets the descriptor to act on, and must give up with EINTR when it is interrupted.
  CallResult start(const TrappedCall& call, Fd subject, std::function<CallResult(int)> work);
  bool idle() const { return tasks_.empty(); }
  // Collects finished threads, and interrupts those whose caller has died or has a signal to handle.
  void tend();
  // Interrupts them all, and waits for them.
  void stop();

 private:
  struct Task {
    Task(const Listener& to, const TrappedCall& call, Fd fd, std::function<CallResult(int)> job)
        : listener(to), id(call.id()), caller(call.tid()), subject(std::move(fd)), work(std::move(job)) {}

    const Listener& listener;
    std::uint64_t id;
    pid_t caller;
    Fd subject;
    std::function<CallResult(int)> work;
    pthread_t thread{};
    std::atomic<int> interruption = 0;  // The errno value to answer with.
    std::atomic<bool> finished = false;
  };
  static void* run(void* argument);

  const Listener& listener_;
  std::list<Task> tasks_;
};

}  // namespace beneath::broker
