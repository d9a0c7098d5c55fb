#include "mcp/crew.hpp"

#include <system_error>

namespace beneath::mcp {

bool Crew::Turn::pass() {
  if (!held_) return true;
  {
    const std::lock_guard lock(crew_.mutex_);
    if (crew_.away_ == kMaxWaiting) return false;
    try {
      if (crew_.away_ == crew_.threads_.size()) crew_.threads_.emplace_back(&Crew::work, &crew_);
    } catch (const std::system_error&) {
      return false;
    }
    ++crew_.away_;
    crew_.taken_ = held_ = false;
  }
  crew_.free_.notify_one();
  return true;
}

void Crew::work() {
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

void Crew::run(std::function<bool(Turn&)> step) {
  step_ = std::move(step);
  work();
  for (std::thread& thread : threads_) thread.join();
}

}  // namespace beneath::mcp
