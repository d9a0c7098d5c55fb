#pragma once

#include <functional>
#include <mutex>

#include "sandbox-helper/broker/auditor.hpp"
#include "sandbox-helper/broker/link_census.hpp"
#include "sandbox-helper/broker/locks.hpp"
#include "sandbox-helper/broker/name_guard.hpp"
#include "sandbox-helper/broker/private_copy.hpp"
#include "sandbox-helper/broker/staging.hpp"
#include "sandbox-helper/broker/survey.hpp"
#include "sandbox-helper/broker/vetting.hpp"
#include "sandbox-helper/journal/journal.hpp"

namespace beneath::broker {

// The commit point. Every change to a writable tree goes through commit(), which locates it, judges it and makes it.
// A change that fails has had no effect. Safe for concurrent use.
class Committer {
 public:
  Committer(Bounds& bounds, const Alarm& alarm, std::string command)
      : bounds_(bounds),
        locks_(bounds.context().lock_file.get(), bounds.context().spec.root()),
        guard_(bounds.context(), bounds.log()),
        versions_(guard_, locks_, alarm),
        vetting_(guard_, versions_, std::bind_front(&Committer::make_own, this)),
        staging_(guard_, vetting_, locks_, alarm),
        auditor_(guard_, locks_, std::bind_front(&Committer::make_own, this)),
        census_(bounds),
        journal_(bounds.context(), std::move(command), std::bind_front(&NameGuard::vouches_for, &guard_)) {}

  // An open that turns out to change no writable tree is passed to `elsewhere`, with no lock held.
  using Otherwise = std::function<CallResult(Result<Entry>)>;
  CallResult commit(TrappedCall& call, const Mutation& mutation, const Otherwise& elsewhere = {});

  // While this is false, tend() must be called every few milliseconds. The alarm rings when it becomes so.
  bool idle() const { return staging_.idle() && versions_.idle(); }
  void tend();
  // To be called once the job's processes are gone.
  void finish();

  journal::Journal& journal() { return journal_; }
  std::string closed_directory() { return census_.closed_directory(); }
  bool protects(const std::string& path) { return guard_.protects(path); }

 private:
  // What one commit has learned in its attempts so far.
  struct Progress {
    TrappedCall& call;
    const Mutation& mutation;
    journal::Journal::Change change;
    Fd file;                         // The subject, if the call names it by a descriptor alone.
    std::vector<std::string> trees;  // In which no other change may be under way.
    bool has_walked = false;
    std::optional<PrivateCopy> copy;
    std::string path;
  };
  // Nothing if it must be tried again.
  using Attempt = std::optional<CallResult>;

  Attempt attempt(Progress& progress, const Otherwise& elsewhere);
  bool lock_site(const Progress& progress, Site& site, Locks::Held& held) const;
  CallResult refusal(const Progress& progress, const Entry& entry, Ruling ruling);
  Attempt make_vetted(Progress& progress, const Site& site, const Ruling& ruling, Locks::Held& held);
  // What vetting has allowed, and what the broker does by itself about protected names.
  CallResult make_own(const Mutation& mutation, const Site& site);
  // The names of the file that the command may write by. Nothing if a walk had to come first.
  std::optional<LinkCensus::Names> own_names(Progress& progress, const Entry& entry, Locks::Held& held);
  Attempt make_on_copy(Progress& progress, const Entry& entry, const LinkCensus::Names& found, Locks::Held& held);
  Attempt make(Progress& progress, const Site& site);
  void note_done(const Mutation& mutation, const Site& site);
  bool is_newest(int file);

  Bounds& bounds_;
  Locks locks_;
  NameGuard guard_;
  UserVersions versions_;
  Vetting vetting_;
  Staging staging_;
  Auditor auditor_;
  LinkCensus census_;
  journal::Journal journal_;
  std::mutex mutex_;
  std::optional<FileId> newest_;
  std::uint64_t newest_epoch_ = 0;
};

}  // namespace beneath::broker
