#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace beneath {

// Threads that are made when needed and then kept. Dropping the pool waits for its tasks.
class ThreadPool {
 public:
  static constexpr std::size_t kMaxThreads = 128;

  // The right to read the next request.
  class Turn {
   public:
    explicit Turn(ThreadPool& pool) : pool_(pool) {}
    // Lets another thread go on reading. False if there is none to be had. Further calls do nothing.
    bool pass();

   private:
    friend class ThreadPool;
    ThreadPool& pool_;
    bool held_ = true;
  };

  ThreadPool() = default;
  ThreadPool(ThreadPool&&) = delete;
  ~ThreadPool() { join(); }

  // Starts `task` at once, or returns false if no thread can be had.
  bool start(std::function<void()> task);

  // Calls `step` again and again, on whichever thread has the turn, until it returns false. The thread that reads a
  // request also answers it, and passes the turn on only when it has to wait. So quick calls keep their order and never
  // change threads, and slow ones overlap. The caller is the first such thread. Returns when all tasks have ended.
  void take_turns(std::function<bool(Turn&)> step);

 private:
  void hold_turn();
  void serve(std::unique_lock<std::mutex> lock);
  void close();
  void join();

  std::function<bool(Turn&)> step_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::function<void()>> tasks_;
  std::vector<std::thread> threads_;
  std::size_t idle_ = 0;
  bool closing_ = false;
};

}  // namespace beneath
