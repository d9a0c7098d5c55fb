#pragma once

#include <map>
#include <mutex>
#include <unordered_map>

#include "common/journal/orders.hpp"
#include "sandbox-helper/broker/context.hpp"
#include "sandbox-helper/broker/mutation.hpp"
#include "sandbox-helper/journal/ignored.hpp"
#include "sandbox-helper/journal/step_log.hpp"

namespace beneath::journal {

using broker::Clock;

// Records one job's changes as steps, and saves what they destroy. It never makes a call fail: what it cannot save, it
// reports. It touches the store first at the first change. Safe for concurrent use.
class Journal {
 public:
  using IsProtected = std::function<bool(const std::string&)>;
  Journal(const broker::Context& context, std::string command, IsProtected is_protected)
      : context_(context), command_(std::move(command)), is_protected_(std::move(is_protected)) {}

  // One mutation, through all its attempts. The step does not end while it lasts.
  class Change {
   public:
    explicit Change(Journal& journal) : journal_(journal) {}
    Change(Change&&) = delete;
    ~Change();

    // With the files' locks held, just before the change is made. `names` are all that an altered file has, if it has
    // several. False if something slow must come first: let go of the locks, call prepare(), and try again.
    bool record(const broker::Mutation& mutation, const broker::Site& site, const std::vector<std::string>& names = {});
    void prepare(const std::function<bool()>& is_wanted);
    // For a change that cannot be tried again, and is small.
    void never_wait() { prepared_ = true; }
    void conclude(bool succeeded);

   private:
    friend class Journal;
    struct Content {
      std::string name;  // Empty if it could not be saved.
      std::string why_not;
      std::int64_t bytes = 0;
      bool is_original = false;
    };
    struct Slow {
      broker::Entry entry;
      bool expendable;
      bool may_keep_original;
    };
    void gather(const broker::Mutation& mutation, const broker::Site& site, const std::vector<std::string>& names);
    void gather_move(const broker::Site& site, bool exchange);
    void gather_tree(Record::Kind kind, const broker::Entry& entry, const std::string& path);
    void add(Record::Kind kind, const broker::Entry& entry, const std::string& path, bool may_keep_original = false);
    std::optional<Content> save(const Slow& what, int file, const std::function<bool()>& is_wanted);
    void drop(const Content& content);

    Journal& journal_;
    bool entered_ = false;
    StepLog* log_ = nullptr;
    bool prepared_ = false;
    bool makes_own_file_ = false;
    bool only_opens_ = false;
    const broker::Entry* subject_ = nullptr;
    std::int64_t copied_ = 0;
    std::vector<Record> records_;
    std::vector<Slow> slow_;
    std::map<std::uint64_t, Content> contents_;  // By inode, until a record that stands refers to them.
  };

  // Changes while this stays the same: a file that was made since needs no further record.
  std::uint64_t epoch() const { return epoch_; }
  // By this time, call tend().
  std::optional<Clock::time_point> tend_at() const;
  void tend();
  // Once no change is under way.
  void end_step();
  // Makes all that follows one step, which is kept even if it changes nothing.
  Result<> begin_undo(const Orders& orders);
  void undo_is_whole() { whole_ = true; }
  // To be called once the job's processes are gone.
  void finish(Outcome& outcome);

 private:
  // What a step knows of a file. It may forget, and then saves more than it must.
  struct Known {
    bool own = false;
    std::string content;
    bool rewritten = false;  // Under all its names.
  };
  struct Step {
    std::unique_ptr<StepLog> log;
    IgnoredPaths ignored;
    std::int64_t cuts = 0;
    Clock::time_point last_change;
    std::uint64_t serial = 0;
    std::array<std::unordered_map<std::uint64_t, Known>, 2> known;  // The recent, and the less so.
    // The paths that have no stamp yet, and when they were last touched.
    std::map<std::string, Clock::time_point, std::less<>> unstamped;
    // It is kept if any of these three shows a change.
    bool changed = false;
    std::int64_t names_made = 0;
    std::vector<Record> opened;
    bool destroys = false;
  };
  // A file that was still open for writing when its step ended, to which further writes are put down.
  struct HeldOpen {
    StepId step;
    std::uint64_t inode;
    Stamp stamp;
  };

  bool covers(std::string_view path) const;
  // The rest need the mutex.
  Result<> begin_step(Header header);
  StepLog* enter();
  const Known* find(std::uint64_t inode) const;
  void remember(std::uint64_t inode, Known known);
  void note_effect(const Record& record, const Change& change);
  void note_unsaved(const std::string& path, const std::string& why, std::uint32_t count = 1);
  bool stamp(Clock::time_point touched_before, std::size_t most, bool may_be_open);
  void stamp_held_open();
  bool has_changed_anything() const;
  void close_step(bool may_be_open);
  void schedule();

  const broker::Context& context_;
  const std::string command_;
  const IsProtected is_protected_;
  std::atomic<std::uint64_t> epoch_ = 0;
  std::atomic<Clock::time_point> tend_at_{Clock::time_point::max()};
  std::atomic<bool> whole_ = true;
  std::mutex mutex_;
  std::optional<Head> head_;
  std::optional<Step> step_;
  std::string no_step_;  // Why none could be begun.
  int under_way_ = 0;
  bool end_asked_ = false;
  bool is_undo_ = false;
  std::map<std::string, HeldOpen> held_open_;
  JournalReport report_;
};

}  // namespace beneath::journal
