#include "sandbox-helper/broker/domain_thread.hpp"

#include <sys/syscall.h>

namespace beneath::broker {

std::optional<pthread_t> DomainThread::start(const Body& body) {
  const auto run = [](void* function) -> void* {
    (*static_cast<const Body*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  return ::pthread_create(&thread, nullptr, run, const_cast<Body*>(&body)) == 0 ? std::optional(thread) : std::nullopt;
}

std::optional<pthread_t> DomainThread::start_inside(const Body& body) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return order_ == nullptr; });
  order_ = &body;
  changed_.notify_all();
  changed_.wait(lock, [&] { return started_.has_value(); });
  order_ = nullptr;
  changed_.notify_all();
  return *std::exchange(started_, std::nullopt);
}

void DomainThread::keep(int ruleset) {
  const int cause = ::syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 ? 0 : errno;
  std::unique_lock lock(mutex_);
  for (entry_error_ = cause;; started_.emplace(start(*order_))) {
    changed_.notify_all();
    changed_.wait(lock, [&] { return ending_ || (order_ != nullptr && !started_); });
    if (ending_) return;
  }
}

Result<std::shared_ptr<DomainThread>> DomainThread::enter(DomainThread* outer, int ruleset) {
  auto domain = std::make_shared<DomainThread>();
  domain->body_ = [self = domain.get(), ruleset] { self->keep(ruleset); };
  domain->thread_ = outer != nullptr ? outer->start_inside(domain->body_) : start(domain->body_);
  if (!domain->thread_) return error(ENOMEM);
  std::unique_lock lock(domain->mutex_);
  domain->changed_.wait(lock, [&] { return domain->entry_error_.has_value(); });
  if (*domain->entry_error_ != 0) return error(*domain->entry_error_);
  return domain;
}

DomainThread::~DomainThread() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  changed_.notify_all();
  if (thread_) ::pthread_join(*thread_, nullptr);
}

CallResult DomainThread::run(const std::function<CallResult()>& act) {
  CallResult result;
  const Body body = [&] { result = act(); };
  const auto thread = start_inside(body);
  if (!thread) return error(ENOMEM);
  ::pthread_join(*thread, nullptr);
  return result;
}

}  // namespace beneath::broker
