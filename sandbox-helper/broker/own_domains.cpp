#include "sandbox-helper/broker/own_domains.hpp"

#include <fcntl.h>
#include <sys/syscall.h>

#include <set>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath::broker {
namespace {

constexpr int kAllThreads = 8;  // LANDLOCK_RESTRICT_SELF_TSYNC

rlim_t limit_of(pid_t thread) {
  rlimit limit{};
  ::prlimit(thread, RLIMIT_LOCKS, nullptr, &limit);
  return limit.rlim_max;
}

bool is_alive(const Fd& proc) { return ::faccessat(proc.get(), "fd", F_OK, 0) == 0; }

}  // namespace

CallResult OwnDomains::create_ruleset(TrappedCall& call) {
  if (call.wide(1) > 4096) return error(E2BIG);
  std::string attributes(call.wide(1), '\0');
  if (!call.read(call.wide(0), attributes.data(), attributes.size())) return error(EFAULT);
  return rulesets_.make([&] { return ::syscall(SYS_landlock_create_ruleset, attributes.data(), attributes.size(), 0); },
                        true);
}

OwnDomains::Shared OwnDomains::domain_of(pid_t thread) {
  const auto listed = by_thread_.find(thread);
  if (listed != by_thread_.end() && is_alive(listed->second.proc)) return listed->second.domain;
  const auto found = by_limit_.find(limit_of(thread));
  return found != by_limit_.end() ? found->second : nullptr;
}

// A process that forks and exits during the look could hide its child, so a domain goes only after two looks.
void OwnDomains::drop_unused() {
  if (by_limit_.size() + by_thread_.size() < drop_at_) return;
  std::set<rlim_t> used;
  for (int look = 0; look < 2; ++look) {
    for (const pid_t process : descendants()) used.insert(limit_of(process));
  }
  std::erase_if(by_limit_, [&](const auto& entry) { return !used.contains(entry.first); });
  std::erase_if(by_thread_, [](const auto& entry) { return !is_alive(entry.second.proc); });
  drop_at_ = 2 * (by_limit_.size() + by_thread_.size()) + 64;
}

CallResult OwnDomains::restrict_self(TrappedCall& call) {
  // This form only changes what is logged.
  if (call.arg(0) == -1) return proceed();
  const Fd ruleset = TRY(rulesets_.find(call, call.arg(0), EBADFD));
  const TrappedCall::State caller = TRY(call.state());
  // What the kernel will refuse must leave no mark.
  if (::syscall(SYS_landlock_restrict_self, -2, call.arg(1)) != 0 && errno != EBADF) return error(errno);
  const std::lock_guard lock(mutex_);
  const Shared domain = TRY(DomainThread::enter(domain_of(call.tid()).get(), ruleset.get()));

  drop_unused();
  by_thread_.erase(call.tid());
  for (const pid_t thread : caller.only_thread ? std::vector<pid_t>() : threads_of(caller.process)) {
    auto proc = open_at(AT_FDCWD, cat("/proc/", thread), O_PATH);
    const bool enters = thread == call.tid() || (call.arg(1) & kAllThreads) != 0;
    if (proc) by_thread_[thread] = {std::move(*proc), enters ? domain : domain_of(thread)};
  }
  const rlimit mark{last_limit_ - 1, last_limit_ - 1};
  TRY(relay(::prlimit(call.tid(), RLIMIT_LOCKS, &mark, nullptr)));
  by_limit_[--last_limit_] = domain;
  any_ = true;
  return proceed();
}

Result<> OwnDomains::permit_new_limit(pid_t target) {
  const std::lock_guard lock(mutex_);
  return by_limit_.contains(limit_of(target)) ? error(EPERM) : Result<>();
}

OwnDomains::Shared OwnDomains::find(pid_t thread) {
  if (!any_) return nullptr;
  const std::lock_guard lock(mutex_);
  return domain_of(thread);
}

CallResult OwnDomains::run(TrappedCall& call, const std::function<CallResult()>& act) {
  if (!any_) return act();
  const Shared domain = find(call.tid());
  // A caller that has died has no limit to read.
  if (!call.is_waiting()) return error(ESRCH);
  return domain ? domain->run(act) : act();
}

}  // namespace beneath::broker
