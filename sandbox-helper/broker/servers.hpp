#pragma once

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <functional>
#include <list>
#include <mutex>

#include "sandbox-helper/broker/alarm.hpp"
#include "sandbox-helper/broker/listener.hpp"

namespace beneath::broker {

// Sent to a thread of the broker to cut its wait short.
constexpr int kInterruptSignal = SIGURG;

// The threads that serve calls. One of them listens, and serves what it hears by itself, which is quickest. When a call
// of its takes long a new thread takes over, and the old one ends with that call. So no caller waits for another's.
class Servers {
 public:
  using Serve = std::function<void(const seccomp_notif&)>;
  Servers(const Listener& listener, const Alarm& alarm, Serve serve)
      : listener_(listener), alarm_(alarm), serve_(std::move(serve)) {}

  // Ahead of a wait: has another thread listen, if this one does. False if no thread can be had.
  bool make_way();

  // The rest is for the main thread.
  bool started() const { return started_; }
  bool start();
  // Replaces a listener that is still in the call that it was in last time. False once calls have stopped coming; the
  // alarm then rings for the next.
  bool watch();
  // Calls `urge` until the threads have ended. False if one is stuck in the kernel, and so may still use the broker.
  bool stop(const std::function<void()>& urge);

 private:
  struct Server {
    Servers& all;
    pthread_t thread{};
    std::atomic<std::uint64_t> progress = 0;  // Odd during a call.
  };
  static void* run(void* server);
  bool replace_listener();

  const Listener& listener_;
  const Alarm& alarm_;
  const Serve serve_;
  std::mutex mutex_;
  std::condition_variable all_ended_;
  std::list<Server> servers_;
  std::atomic<Server*> listening_ = nullptr;
  std::atomic<bool> watched_ = true;
  std::uint64_t progress_seen_ = 0;
  bool started_ = false;
};

}  // namespace beneath::broker
