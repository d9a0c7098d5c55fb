#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "sandbox-helper/broker/locks.hpp"
#include "sandbox-helper/broker/vetting.hpp"

namespace beneath::broker {

// A protected file that is written in place can be judged only once it is closed. Until then its writer has a file with
// no name, and the name keeps what it had. Safe for concurrent use.
class Staging {
 public:
  Staging(NameGuard& guard, Vetting& vetting, Locks& locks, const Alarm& alarm)
      : guard_(guard), vetting_(vetting), locks_(locks), alarm_(alarm) {}

  // As Vetting::make(), for an open.
  std::optional<CallResult> open(TrappedCall& call, const Mutation& mutation, const Site& site, const Ruling& ruling,
                                 const LetGo& let_go);

  // While this is false, tend() must be called every few milliseconds. The alarm rings when it becomes so.
  bool idle() const { return idle_; }
  // These install or refuse the files that have been closed. A close is not trapped, so the first comes ahead of every
  // call that is. The second never waits, and the last is for when the job's processes are gone.
  void settle(TrappedCall& call) { settle(&call, false); }
  void tend() { settle(nullptr, false); }
  void finish() { settle(nullptr, true); }

 private:
  struct Staged {
    Fd parent;
    std::string name;
    Fd file;  // For reading.
    pid_t writer;
    Fd complaints;  // The writer's standard error.
    std::optional<Vetting::Content> removed;
    bool slow = false;  // It waits for the history to be read.
  };
  CallResult stage(TrappedCall& call, const Open& open, const Entry& entry);
  void settle(TrappedCall* call, bool all);
  bool conclude(Staged& staged, const LetGo& let_go);

  NameGuard& guard_;
  Vetting& vetting_;
  Locks& locks_;
  const Alarm& alarm_;
  std::atomic<bool> idle_ = true;
  std::mutex mutex_;
  std::list<Staged> staged_;
};

}  // namespace beneath::broker
