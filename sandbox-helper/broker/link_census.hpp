#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "sandbox-helper/broker/bounds.hpp"

namespace beneath::broker {

// Finds the names that a file has in the writable places. The kernel only counts a file's names, so this takes a walk
// of those places. What a walk or a call has shown is kept, but only as hints, which are checked at each use.
class LinkCensus {
 public:
  explicit LinkCensus(const Bounds& bounds) : bounds_(bounds) {}

  struct Names {
    std::vector<std::string> paths;  // Each is another directory entry, and leads to the file now.
    bool moving = false;             // They changed while they were counted, so count again.
    bool settled = false;            // A walk would find no more.
    std::size_t unseen = 0;          // Those that this job made, in directories that it has closed since.
    std::string closed;              // A directory of the user's that could not be listed, and may hold more.
  };
  // The caller holds the file's lock, so that no name can move and be counted twice.
  Names names_of(const Status& file);
  // May take long. It gives up if the caller dies.
  void walk(const TrappedCall& call, const Status& wanted);

  // One that the last walk could not look into, or "".
  std::string closed_directory() {
    const std::lock_guard lock(mutex_);
    return closed_directory_;
  }

  // To be called once a link has been made. `before` is the file's status from before that.
  void note_link(const Status& before, bool had_a_name);
  void note_unlink(const Status& before);
  void note_name(const Status& file, const std::string& path);
  void forget_name(const Status& file, const std::string& path);

 private:
  struct Hints {
    std::set<std::string> paths;
    std::uint32_t links_at_walk = 0;
  };
  using Index = std::map<FileId, Hints>;
  // Returns one of the user's directories that was closed to us, if any. Another user's is no writable place.
  std::string walk_tree(const TrappedCall& call, const std::string& top, const FileId& wanted, Index& found) const;

  const Bounds& bounds_;
  std::mutex mutex_;
  Index index_;
  std::map<FileId, std::uint32_t> own_links_;  // How many names each file has that only this job has linked.
  std::string closed_directory_;
  std::size_t noted_ = 0;
  Clock::time_point trusted_until_;
};

}  // namespace beneath::broker
