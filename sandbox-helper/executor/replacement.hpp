#pragma once

#include <optional>
#include <string>

#include "sandbox-helper/executor/file_call.hpp"
#include "sandbox-helper/executor/place.hpp"

namespace beneath::executor {

// A file's next content, written beside it and then renamed over it. Dropping it before that removes it.
//
// The draft's name follows from the file's, and its writer holds an flock on it. So writers of one file take turns,
// also across processes, and a draft that a killed writer left is cleared by the next.
class Replacement {
 public:
  // Refuses to replace anything but a writable regular file. `mode` is for a new file, before the umask.
  static Result<Replacement> begin(FileCall& call, const Place& place, mode_t mode = 0666);
  Replacement(Replacement&&) = default;
  ~Replacement();

  int fd() const { return draft_.get(); }
  // What was in the place once it was this writer's turn.
  const std::optional<struct stat>& old() const { return old_; }
  Result<> write(std::string_view bytes) const;
  Result<> commit(bool overwrite = true);

 private:
  Replacement(FileCall& call, const Place& place);
  Result<> take_turn(mode_t mode);
  bool named_by_draft(int fd) const;
  Result<> keep_attributes(int old_file) const;

  FileCall& call_;
  const Place& place_;
  std::string name_;
  Fd draft_;
  std::optional<struct stat> old_;
};

}  // namespace beneath::executor
