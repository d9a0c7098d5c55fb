#pragma once

#include <list>
#include <mutex>

#include "sandbox-helper/broker/locks.hpp"
#include "sandbox-helper/broker/vetting.hpp"

namespace beneath::broker {

// Keeps hold of each directory that the job has given the shape of a repository, and in the end sets aside what git
// would run there. From the moment that it has the shape, the scanner protects it. Safe for concurrent use.
class Auditor {
 public:
  Auditor(NameGuard& guard, Locks& locks, MakeOwn make) : guard_(guard), locks_(locks), make_(std::move(make)) {}

  // After a change has been judged, whatever becomes of it.
  void note_way(const Ruling& ruling);
  // After it has been made.
  void note_done(const Site& site, const Ruling& ruling);
  // Once the job's processes are gone.
  void finish();

 private:
  void hold(int directory);
  void audit(int directory);
  void set_aside(int directory, const std::string& path, const std::string& part);

  NameGuard& guard_;
  Locks& locks_;
  MakeOwn make_;
  std::mutex mutex_;
  std::list<std::pair<FileId, Fd>> directories_;  // By descriptor, since any job may move them.
};

}  // namespace beneath::broker
