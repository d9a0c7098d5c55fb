#include "common/base/thread_pool.hpp"

#include <system_error>

namespace beneath {

bool ThreadPool::Turn::pass() {
  if (held_) held_ = !pool_.start([&pool = pool_] { pool.hold_turn(); });
  return !held_;
}

bool ThreadPool::start(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    if (closing_) return false;
    if (idle_ == 0) {
      if (threads_.size() == kMaxThreads) return false;
      try {
        threads_.emplace_back([this] { serve(std::unique_lock(mutex_)); });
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

void ThreadPool::take_turns(std::function<bool(Turn&)> step) {
  step_ = std::move(step);
  hold_turn();
  std::unique_lock lock(mutex_);
  ++idle_;
  serve(std::move(lock));
  join();
}

void ThreadPool::hold_turn() {
  for (Turn turn(*this); turn.held_;) {
    if (!step_(turn)) return close();
  }
}

void ThreadPool::serve(std::unique_lock<std::mutex> lock) {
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

void ThreadPool::close() {
  const std::lock_guard lock(mutex_);
  closing_ = true;
  wake_.notify_all();
}

void ThreadPool::join() {
  close();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

}  // namespace beneath
