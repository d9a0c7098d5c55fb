#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace beneath::executor {

// Threads that are made when needed and then kept. Dropping the pool waits for its tasks.
class ThreadPool {
 public:
  ThreadPool() = default;
  ThreadPool(ThreadPool&&) = delete;
  ~ThreadPool();

  // Starts `task` at once, or returns false if no thread can be had.
  bool start(std::function<void()> task);

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::function<void()>> tasks_;
  std::vector<std::thread> threads_;
  std::size_t idle_ = 0;
  bool closing_ = false;
};

}  // namespace beneath::executor
