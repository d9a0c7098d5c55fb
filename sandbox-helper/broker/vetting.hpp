#pragma once

#include <string>
#include <vector>

#include "sandbox-helper/broker/gate.hpp"

namespace beneath::broker {

// Lets git write its config and pointer files, by judging what they say.
class Vetting {
 public:
  explicit Vetting(Gate& gate) : gate_(gate) {}

  // For a finished file that is being renamed or linked into place: puts our own copy there if it passes, so that no
  // descriptor or other name of the original can change it afterwards.
  Result<> install(Vetted kind, const Location& from, const Location& to, bool replace);
  // For a file that is written in place, and so can be judged only once it is closed. A new one is made for real, since
  // git reads it straight back; writes to an existing pointer go to a stand-in.
  CallResult open(Vetted kind, const Location& location, bool exists, int flags, mode_t mode);

  bool idle() const { return pending_.empty(); }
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

  Gate& gate_;
  std::vector<Pending> pending_;
};

}  // namespace beneath::broker
