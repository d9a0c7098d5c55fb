#include "front/mcp/reader_pool.hpp"

#include <system_error>

namespace beneath::mcp {

bool ReaderPool::Turn::pass() {
  if (!held_) return true;
  {
    const std::lock_guard lock(pool_.mutex_);
    if (pool_.away_ == kMaxWaiting) return false;
    try {
      if (pool_.away_ == pool_.threads_.size()) pool_.threads_.emplace_back(&ReaderPool::work, &pool_);
    } catch (const std::system_error&) {
      return false;
    }
    ++pool_.away_;
    pool_.taken_ = held_ = false;
  }
  pool_.free_.notify_one();
  return true;
}

void ReaderPool::work() {
  for (std::unique_lock lock(mutex_);; --away_) {
    free_.wait(lock, [&] { return done_ || !taken_; });
    if (done_) return;
    taken_ = true;
    lock.unlock();
    Turn turn(*this);
    bool more = true;
    while (more && turn.held_) more = step_(turn);
    lock.lock();
    if (!more) {
      done_ = true;
      free_.notify_all();
      return;
    }
  }
}

void ReaderPool::run(std::function<bool(Turn&)> step) {
  step_ = std::move(step);
  work();
  for (std::thread& thread : threads_) thread.join();
}

}  // namespace beneath::mcp
