#pragma once

#include <sys/types.h>

#include <list>
#include <mutex>
#include <string>

#include "sandbox-helper/broker/locate.hpp"

namespace beneath::broker {

// Keeps what was judged true until it has been acted on, among all the threads of all the brokers of one workspace.
// The locks are ranges of a file that commands cannot open: a byte for each file, and for each path a range within its
// directory's. Nothing here waits, and changes of different things do not conflict, so a broker that is slow or stopped
// holds up nothing but what it has in hand.
class Locks {
 public:
  Locks(int file, std::string root) : file_(file), root_(std::move(root)) {}

  // The locks of one attempt at a change. Each call returns false if another attempt is in the way.
  class Held {
   public:
    explicit Held(Locks& locks) : locks_(locks) {}
    Held(Held&&) = delete;
    ~Held() { release(); }

    // For a path that a change is judged by. Any number of changes may have it.
    bool take_path(std::string_view path);
    // For a change that gives the paths at and below `top` a new meaning, as the move of a directory does.
    bool take_tree(std::string_view top);
    // Taken alone to add, move or remove one of the file's names, and shared to rely on them.
    bool take_file(const Status& file, bool alone);
    void release();

   private:
    Locks& locks_;
    bool holds_any_ = false;
  };

 private:
  struct Range {
    off_t start;
    off_t end;
    bool alone = false;
    const Held* holder = nullptr;
  };
  Range range_of(std::string_view path) const;
  bool take(const Range& wanted);
  bool set(short type, off_t start, off_t end) const;

  const int file_;
  const std::string root_;
  // A record lock is a whole process's, so its threads keep their own list. It is sorted by start.
  std::mutex mutex_;
  std::list<Range> held_;
};

}  // namespace beneath::broker
