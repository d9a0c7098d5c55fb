#pragma once

#include <mutex>
#include <optional>

#include "common/protect/protected_names.hpp"
#include "sandbox-helper/broker/alarm.hpp"
#include "sandbox-helper/broker/context.hpp"
#include "sandbox-helper/broker/mutation.hpp"

namespace beneath::broker {

// What the rules on protected names say of a change.
struct Ruling {
  enum class Kind : std::uint8_t {
    allow,
    refuse,
    copy_instead,  // mv answers EXDEV by copying, and each file is then judged as it is made.
    vet,           // The content decides.
  };
  Kind kind = Kind::allow;
  std::string path;  // With `rule`, for a refusal.
  std::string rule;
  Need to_put = Need::nothing;  // For what it leaves at its subject.
  // Set if it takes a file away from a protected name, whose version must then be noted.
  std::optional<Need> to_remove;
  // It gives the paths in these trees a new meaning, or is judged by what they hold, so no other change may be under
  // way there.
  std::vector<std::string> trees;
  bool outdates_table = false;
  bool may_make_repository = false;            // Of the directory that holds its subject, or its source.
  std::vector<std::string> near_repositories;  // On its way. They lack only a valid HEAD.
};

// The tree whose content decides whether something with this need may be put at `path`.
std::string tree_concerned(const Table& table, const std::string& path, Need need);

// The broker's one way to the rules on protected names. Its questions change nothing. Safe for concurrent use.
class NameGuard {
 public:
  NameGuard(const Context& context, DenialLog& log) : context_(context), log_(log) {}

  Ruling judge(const Mutation& mutation, const Site& site);
  // Whether the file under this name may not be written.
  bool protects(const std::string& path);
  // Whether that has always been so, and what is there can pass for the user's.
  bool vouches_for(const std::string& path);
  void note_done(const Mutation& mutation, const Site& site);
  // Has every broker of the workspace look at the table's inputs before its next question.
  void outdate_table() const;

  // EACCES, and a note.
  Failure refuse(const char* operation, const std::string& path, std::string rule);
  DenialLog& log() { return log_; }
  const Context& context() const { return context_; }

  // The rules, for one thread at a time. They follow a sandbox's change at once, and the user's within milliseconds.
  struct Names {
    std::unique_lock<std::mutex> lock;
    ProtectedNames& rules;
    ProtectedNames* operator->() const { return &rules; }
  };
  Names names();

 private:
  const Context& context_;
  DenialLog& log_;
  std::mutex mutex_;
  std::optional<ProtectedNames> names_;
  Clock::time_point fresh_until_;
  std::optional<std::chrono::nanoseconds> refreshed_at_;  // In the thread's processor time, if by this use.
  timespec generation_{};
};

// Whether the caller is `git worktree prune`, which takes each checkout that it cannot see for gone.
bool is_pruning_worktrees(const TrappedCall& call);

}  // namespace beneath::broker
