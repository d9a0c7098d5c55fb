#pragma once

#include <sys/types.h>

#include "common/base/fd.hpp"
#include "common/journal/format.hpp"

// A workspace's store has a file `head`, and a directory for each step, named by its number. That holds `log`, which
// is locked while the step goes on, and what was saved. Several brokers use one store at once.
namespace beneath::journal {

constexpr const char* kLogName = "log";
// A file in the store that holds the path of its workspace.
constexpr const char* kRootName = "root";
// The names of saved files that go first when there is no room start so.
constexpr char kExpendableMark = 'x';

// Hints that spare a broker from listing the store. One that is lost or out of date costs only time or a little room.
class Head {
 public:
  enum class Field : std::uint8_t {
    last_step,
    bytes_used,
    cuts,  // Raised to have every broker end its step.
  };
  Head() = default;
  explicit Head(int store);

  std::int64_t get(Field field) const;
  void set(Field field, std::int64_t value) const;
  void add(Field field, std::int64_t amount) const { set(field, get(field) + amount); }

 private:
  Fd file_;
};

// Oldest first.
std::vector<StepId> list_steps(int store);
Fd open_log(int store, StepId step, int flags);
bool is_going_on(int store, StepId step);
// Returns the bytes that it has freed.
std::int64_t remove_step(int store, StepId step);
// On the disk, of all that is below it.
std::int64_t bytes_in(int directory, const std::string& name);

// Every sandbox locks a byte of the workspace's lock file for as long as it runs: this one plus its launcher's id.
constexpr off_t kFirstLauncherByte = off_t{7} << 60;

}  // namespace beneath::journal
