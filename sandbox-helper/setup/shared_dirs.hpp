#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"

namespace beneath {

// Without namespaces a sandbox shares /tmp and /dev/shm with the host. This records which entries there are its own,
// for all the jobs of one helper, and removes them at the end.
//
// Reads are not trapped, and no Landlock rule can be added later. But a rule stays with its inode. So empty inodes are
// given rules beforehand, and each is renamed into /tmp when a command makes an entry there. These spares lie in a
// slot, which one helper has at a time. A slot that was not given back is emptied, since some process may still have
// its rules.
class SharedDirs {
 public:
  static constexpr const char* kTemp = "/tmp";

  // `parent` is a directory that no command can write. Spares are of use only if it is on kTemp's mount.
  static Result<std::shared_ptr<SharedDirs>> claim(const std::string& parent, unsigned spare_files);
  // To be called once all the sandbox's processes are gone.
  void give_back() const;

  int slot() const { return slot_.get(); }
  // Makes the spares that are missing, and calls `allow` with each.
  Result<> offer_spares(const std::function<Result<>(int fd, bool is_directory)>& allow) const;

  bool owns(int directory, const std::string& name) const;
  void note_own(int directory, const std::string& name) const;
  void disown(int directory, const std::string& name) const;

  // Sets an empty inode of this S_IFMT type aside under a new name in the slot. ENOSPC if none is left.
  Result<std::string> take_spare(mode_t type) const;
  // A name in the slot for an inode that is to be used again, once nobody has it open.
  static std::string spent_name(int directory, const std::string& name);
  // Whether that is the only name that the file has.
  bool is_spent(int file) const;
  // Empties a spent file now, unless somebody has it open.
  void free_space(const std::string& spent) const;

 private:
  SharedDirs(Fd slot, unsigned spare_files) : slot_(std::move(slot)), spare_files_(spare_files) {}
  unsigned spares_of(mode_t type) const;
  void remove_entries(const char* directory) const;

  Fd slot_;
  unsigned spare_files_;
};

}  // namespace beneath
