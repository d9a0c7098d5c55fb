#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "sandbox-helper/broker/locks.hpp"
#include "sandbox-helper/broker/name_guard.hpp"

namespace beneath::broker {

// Lets git write its config and pointer files, by judging what they say.
class Vetting {
 public:
  Vetting(NameGuard& guard, Locks& locks, const Alarm& alarm) : guard_(guard), locks_(locks), alarm_(alarm) {}

  // For a finished file that is being renamed or linked into place: puts our own copy there if it passes, so that no
  // descriptor or other name of the original can change it afterwards.
  Result<> install(Vetted kind, const Location& from, const Location& to, bool replace);
  // For a file that is written in place, and so can be judged only once it is closed. A new one is made for real, since
  // git reads it straight back; writes to an existing pointer go to a stand-in.
  CallResult open(Vetted kind, const Location& location, bool exists, int flags, mode_t mode);

  // Ahead of a change that makes a protected config of the ordinary file beside `location`.
  Result<> seal_config_beside(const char* operation, const Location& location);

  // While this is false, settle() must be called every few milliseconds. The alarm rings when it becomes so.
  bool idle() const { return idle_; }
  // Judges the files that nothing has open for writing any more; or all, once the run's processes are gone.
  void settle(bool all);

 private:
  struct Pending {
    Fd parent;
    std::string name;
    Fd content;
    bool stand_in;
  };
  Result<> replace_with(Vetted kind, const Location& location, std::string_view content, mode_t mode, bool replace);
  void judge(Pending& pending);

  NameGuard& guard_;
  Locks& locks_;
  const Alarm& alarm_;
  std::mutex mutex_;
  std::atomic<bool> idle_ = true;
  std::vector<Pending> pending_;
};

}  // namespace beneath::broker
