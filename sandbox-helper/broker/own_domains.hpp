#pragma once

#include <sys/resource.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "sandbox-helper/broker/anonymous_files.hpp"
#include "sandbox-helper/broker/domain_thread.hpp"

namespace beneath::broker {

// The Landlock domains that commands enter by themselves, as xz does. The broker acts for such a caller on a thread
// that has entered the same rulesets, so the kernel applies them.
//
// A process's domain is told by its RLIMIT_LOCKS, which the kernel does not use, but passes on to every descendant.
class OwnDomains {
 public:
  explicit OwnDomains(bool can_borrow) : rulesets_("anon_inode:[landlock-ruleset]", can_borrow) {}

  CallResult create_ruleset(TrappedCall& call);
  CallResult restrict_self(TrappedCall& call);
  // For a call that sets RLIMIT_LOCKS of `target`.
  Result<> permit_new_limit(pid_t target);
  CallResult run(TrappedCall& call, const std::function<CallResult()>& act);

  using Shared = std::shared_ptr<DomainThread>;
  // Null for a thread that has entered none.
  Shared find(pid_t thread);

 private:
  // A domain is a thread's and the limit is a process's, so the threads that were there when one entered are listed.
  struct Thread {
    Fd proc;
    Shared domain;
  };
  Shared domain_of(pid_t thread);
  void drop_unused();

  AnonymousFiles rulesets_;
  std::atomic<bool> any_ = false;
  std::mutex mutex_;
  std::map<rlim_t, Shared> by_limit_;
  std::map<pid_t, Thread> by_thread_;
  rlim_t last_limit_ = rlim_t{1} << 62;
  std::size_t drop_at_ = 64;
};

}  // namespace beneath::broker
