#pragma once

#include <string>
#include <vector>

#include "sandbox-helper/broker/mutation.hpp"

namespace beneath::broker {

// A file that also has a name outside must not change there, so its names inside get a copy. The copy has the same
// content, owner, group, mode, attributes, flags and times, or is not made. An error's message is a reason for a
// person.
class PrivateCopy {
 public:
  // Takes as long as the copying does, and gives up if the caller dies. No name leads to the copy yet.
  static Result<PrivateCopy> make(const TrappedCall& call, const Entry& original, bool keep_content);
  PrivateCopy(PrivateCopy&&) = default;
  PrivateCopy& operator=(PrivateCopy&&) = delete;
  ~PrivateCopy();

  int fd() const { return copy_.get(); }
  bool is_of(const Status& file) const;
  // Puts it under each of the names, unless some process has the original open, whose writes would then be lost.
  Result<> install(const Places& places, const std::vector<std::string>& paths) const;

 private:
  PrivateCopy() = default;

  Fd original_;
  Status as_copied_{};
  Fd copy_;
  Fd directory_;
  std::string draft_;  // Its name there, on a filesystem without O_TMPFILE.
};

}  // namespace beneath::broker
