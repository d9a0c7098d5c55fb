#include "sandbox-helper/broker/servers.hpp"

namespace beneath::broker {

using namespace std::chrono_literals;

void* Servers::run(void* server) {
  Server& self = *static_cast<Server*>(server);
  Servers& all = self.all;
  sigset_t interrupt;
  ::sigemptyset(&interrupt);
  ::sigaddset(&interrupt, kInterruptSignal);
  ::pthread_sigmask(SIG_UNBLOCK, &interrupt, nullptr);
  const auto is_listener = [&] {
    if (all.listening_ == &self) return true;
    // A replacement may be under way, and fail.
    const std::lock_guard lock(all.mutex_);
    return all.listening_ == &self;
  };
  while (is_listener()) {
    const auto call = all.listener_.receive();
    if (!call && all.listener_.is_deserted()) break;
    if (!call) continue;
    ++self.progress;
    if (!all.watched_.exchange(true)) all.alarm_.ring();
    all.serve_(*call);
    ++self.progress;
  }
  const std::lock_guard lock(all.mutex_);
  if (all.listening_ == &self) all.listening_ = nullptr;
  all.servers_.remove_if([&](const Server& other) { return &other == &self; });
  if (all.servers_.empty()) all.all_ended_.notify_all();
  return nullptr;
}

bool Servers::replace_listener() {
  Server& next = servers_.emplace_back(*this);
  Server* const before = listening_.exchange(&next);
  if (::pthread_create(&next.thread, nullptr, run, &next) == 0) {
    progress_seen_ = 0;
    return ::pthread_detach(next.thread) == 0;
  }
  listening_ = before;
  servers_.pop_back();
  return false;
}

bool Servers::start() {
  struct sigaction wake{};
  wake.sa_handler = [](int) {};
  ::sigaction(kInterruptSignal, &wake, nullptr);
  const std::lock_guard lock(mutex_);
  started_ = true;
  return replace_listener();
}

bool Servers::make_way() {
  const std::lock_guard lock(mutex_);
  const Server* listening = listening_;
  return listening == nullptr || ::pthread_equal(listening->thread, ::pthread_self()) == 0 || replace_listener();
}

bool Servers::watch() {
  const std::lock_guard lock(mutex_);
  const Server* listening = listening_;
  if (listening == nullptr) return false;
  // First, so that a call that comes after our look rings.
  watched_ = false;
  const std::uint64_t progress = listening->progress;
  const bool stands_still = progress == std::exchange(progress_seen_, progress);
  if (stands_still && progress % 2 == 0) return false;
  if (stands_still) replace_listener();
  return watched_ = true;
}

bool Servers::stop(const std::function<void()>& urge) {
  std::unique_lock lock(mutex_);
  listening_ = nullptr;
  for (const auto deadline = Clock::now() + 1s; !servers_.empty() && Clock::now() < deadline;) {
    for (const Server& server : servers_) ::pthread_kill(server.thread, kInterruptSignal);
    urge();
    all_ended_.wait_for(lock, 1ms);
  }
  return servers_.empty();
}

}  // namespace beneath::broker
