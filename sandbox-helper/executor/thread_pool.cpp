#include "sandbox-helper/executor/thread_pool.hpp"

#include <system_error>

namespace beneath::executor {

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

bool ThreadPool::start(std::function<void()> task) {
  constexpr std::size_t kMaxThreads = 128;
  {
    const std::lock_guard lock(mutex_);
    if (closing_) return false;
    if (idle_ == 0) {
      if (threads_.size() == kMaxThreads) return false;
      try {
        threads_.emplace_back([this] { serve(); });
      } catch (const std::system_error&) {
        return false;
      }
      ++idle_;
    }
    --idle_;
    tasks_.push_back(std::move(task));
  }
  wake_.notify_one();
  return true;
}

void ThreadPool::serve() {
  std::unique_lock lock(mutex_);
  for (;; ++idle_) {
    wake_.wait(lock, [&] { return closing_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    const std::function<void()> task = std::move(tasks_.back());
    tasks_.pop_back();
    lock.unlock();
    task();
    lock.lock();
  }
}

}  // namespace beneath::executor
