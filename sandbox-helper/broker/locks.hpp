#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <vector>

#include "sandbox-helper/broker/locate.hpp"

namespace beneath::broker {

// Keeps what was judged true until it has been acted on, among all the threads of all the brokers of one workspace.
// The locks are bytes of a file that commands cannot open. Nothing here waits, and changes of different files never
// conflict, so a broker that is slow or stopped holds up nothing but the file that it has in hand.
class Locks {
 public:
  explicit Locks(int file) : file_(file) {}

  // The locks of one attempt at a change. Each call returns false if another attempt is in the way.
  class Held {
   public:
    explicit Held(Locks& locks) : locks_(locks) {}
    Held(Held&&) = delete;
    ~Held() { release(); }

    // Every change shares this one, from before it looks at a path. A move of a directory that could give another
    // change's path a protected meaning takes it alone.
    bool take_paths(bool alone) { return take(0, alone); }
    // Taken alone to add, move or remove one of the file's names, and shared to rely on them.
    bool take_file(const Status& file, bool alone);
    void release();

   private:
    bool take(off_t byte, bool alone);
    Locks& locks_;
    std::vector<off_t> bytes_;
  };

 private:
  static constexpr int kAlone = -1;
  bool set(short type, off_t start, off_t length) const;

  const int file_;
  // A record lock is a whole process's, so its threads keep count.
  std::mutex mutex_;
  std::map<off_t, int> holders_;
};

}  // namespace beneath::broker
