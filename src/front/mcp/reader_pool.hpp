#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace beneath::mcp {

// Threads that take turns at reading the input. The one that reads a request also answers it, and passes the turn on
// only when it has to wait. So quick calls keep their order and never change threads, and slow ones overlap.
class ReaderPool {
 public:
  static constexpr std::size_t kMaxWaiting = 128;

  class Turn {
   public:
    explicit Turn(ReaderPool& pool) : pool_(pool) {}
    // Lets another thread go on reading. False if there is none to be had. Further calls do nothing.
    bool pass();

   private:
    friend class ReaderPool;
    ReaderPool& pool_;
    bool held_ = true;
  };

  // Calls `step` again and again, on whichever thread has the turn, until it returns false. Returns when all are done.
  void run(std::function<bool(Turn&)> step);

 private:
  void work();

  std::function<bool(Turn&)> step_;
  std::mutex mutex_;
  std::condition_variable free_;
  bool taken_ = false;
  bool done_ = false;
  std::size_t away_ = 0;  // Threads that have passed the turn and are not back yet.
  std::vector<std::thread> threads_;
};

}  // namespace beneath::mcp
