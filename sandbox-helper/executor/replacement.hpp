#pragma once

#include "sandbox-helper/executor/file_call.hpp"
#include "sandbox-helper/executor/in_place.hpp"
#include "sandbox-helper/executor/place.hpp"

namespace beneath::executor {

// One writer's turn to give a file new content. That is written to a draft beside the file, which is then renamed over
// it. Where the draft could not stand in for the file in every way, the file is written in place instead.
//
// The draft's name follows from the file's, and its writer holds an flock on it. So writers of one file take turns,
// also across processes, and a draft that a killed writer left is cleared by the next. Writers in place also lock the
// file itself, which they may have reached by different names.
class Replacement {
 public:
  // Refuses to replace anything but a writable regular file. `mode` is for a new file, before the umask. The caller
  // must not have the file open, or the broker could not give it a private copy.
  static Result<Replacement> begin(FileCall& call, const Place& place, mode_t mode = 0666);
  Replacement(Replacement&&) = default;
  ~Replacement();

  // What was in the place once it was this writer's turn.
  const std::optional<struct stat>& old() const { return old_; }
  bool is_in_place() const { return in_place_; }
  // To follow the report of a success.
  std::string_view remark() const;

  enum class Over { anything, nothing, old_content };
  // Fails if what it would write over is not as `over` says.
  Result<> commit(const Fill& fill, Over over);

 private:
  Replacement(FileCall& call, const Place& place);
  Result<> take_turn(mode_t mode);
  bool named_by_draft(int fd) const;
  bool has_other_links() const { return old_ && old_->st_nlink > 1; }
  Result<> open_in_place();
  Result<> check(Over over) const;
  Result<> keep_special_bits(int fd) const;

  FileCall& call_;
  const Place& place_;
  std::string name_;
  Fd draft_;
  std::optional<struct stat> old_;
  OpenFile old_file_;
  bool in_place_ = false;
};

// Whether `now` is the file that `then` was, with no sign of a write since.
bool is_unchanged(const struct stat& then, const std::optional<struct stat>& now);

}  // namespace beneath::executor
