#pragma once

#include <functional>
#include <mutex>

#include "sandbox-helper/broker/link_census.hpp"
#include "sandbox-helper/broker/locks.hpp"
#include "sandbox-helper/broker/name_guard.hpp"
#include "sandbox-helper/broker/private_copy.hpp"
#include "sandbox-helper/broker/survey.hpp"
#include "sandbox-helper/broker/vetting.hpp"

namespace beneath::broker {

// The commit point. Every change to a writable tree goes through commit(), which locates it, judges it and makes it.
// A change that fails has had no effect. Safe for concurrent use.
class Committer {
 public:
  Committer(Bounds& bounds, const Alarm& alarm)
      : bounds_(bounds),
        locks_(bounds.context().lock_file.get()),
        guard_(bounds.context(), bounds.log()),
        vetting_(guard_, locks_, alarm),
        census_(bounds) {}

  // An open that turns out to change no writable tree is passed to `elsewhere`, with no lock held.
  using Otherwise = std::function<CallResult(Result<Entry>)>;
  CallResult commit(TrappedCall& call, const Mutation& mutation, const Otherwise& elsewhere = {});

  Vetting& vetting() { return vetting_; }

 private:
  // What one commit has learned in its attempts so far.
  struct Progress {
    TrappedCall& call;
    const Mutation& mutation;
    Fd file;  // The subject, if the call names it by a descriptor alone.
    bool alone = false;
    bool has_walked = false;
    std::optional<PrivateCopy> copy;
    std::string path;
  };
  // Nothing if it must be tried again.
  using Attempt = std::optional<CallResult>;

  Attempt attempt(Progress& progress, const Otherwise& elsewhere);
  static bool lock_files(const Progress& progress, Site& site, Locks::Held& held);
  CallResult refusal(const Mutation& mutation, const Entry& entry, Ruling ruling);
  CallResult make_vetted(Progress& progress, const Site& site, Vetted kind);
  // The names of the file that the command may write by. Nothing if a walk had to come first.
  std::optional<LinkCensus::Names> own_names(Progress& progress, const Entry& entry, Locks::Held& held);
  Attempt make_on_copy(Progress& progress, const Entry& entry, const LinkCensus::Names& found, Locks::Held& held);
  Attempt make(Progress& progress, const Site& site);
  void note_done(const Mutation& mutation, const Site& site);
  bool is_newest(int file);

  Bounds& bounds_;
  Locks locks_;
  NameGuard guard_;
  Vetting vetting_;
  LinkCensus census_;
  std::mutex mutex_;
  std::optional<FileId> newest_;
};

}  // namespace beneath::broker
