#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/base/channel.hpp"
#include "common/plan/outcome.hpp"
#include "common/plan/spec.hpp"
#include "launcher/launch/helper_process.hpp"

namespace beneath {

struct Command {
  std::vector<std::string> argv;  // argv[0] is looked up in the sandbox's PATH.
  std::string workdir = ".";      // From the root, with no links in it; opened with RESOLVE_BENEATH.
  std::array<int, 3> streams{0, 1, 2};
  std::optional<std::chrono::milliseconds> timeout;

  Start as_start() const { return {argv, workdir, timeout ? std::max<std::int64_t>(timeout->count(), 1) : 0}; }
};

// One confined process tree. Dropping it ends the tree.
class Job {
 public:
  // Readable once wait() will not block.
  int fd() const { return channel_.fd(); }
  // Ends the whole tree. Safe from any thread, also during wait().
  void cancel() const;
  // An error means that the command never ran or that the helper died.
  Result<Outcome> wait();

 private:
  friend class Helper;
  Channel channel_;
  std::shared_ptr<Network> network_;
  std::uint64_t first_denial_ = 0;
  std::unique_ptr<std::atomic<bool>> cancelled_ = std::make_unique<std::atomic<bool>>();
};

// The launcher's side of one resident sandbox-helper, and of the network grants that go with it. Safe for concurrent
// use, and tied to no thread. Dropping it ends the helper and all its jobs, and waits for them.
class Helper {
 public:
  // Returns once the helper is confined. `program` is the path of sandbox-helper.
  static Result<std::unique_ptr<Helper>> start(const Spec& spec, const std::string& program);

  pid_t pid() const { return process_.pid(); }
  bool alive() const { return process_.alive(); }
  const Host& host() const { return process_.host(); }
  const Plan& plan() const { return process_.plan(); }

  Result<Job> spawn(const Command& command);
  // Starts a file-tool worker, confined to the root alone, which runs serve_file_tools on the far end of `socket`.
  Result<Job> spawn_worker(int socket);
  // Has a broker carry out the journal::Orders that the file holds.
  Result<Job> spawn_undo(int orders);

 private:
  Helper(HelperProcess process, Spec spec) : process_(std::move(process)), spec_(std::move(spec)) {}
  Result<Channel> new_supervisor() const;
  Result<Job> start_job(const Start& start, const std::array<int, 3>& streams);

  HelperProcess process_;
  Spec spec_;
  std::mutex mutex_;
  Channel spare_;  // To a supervisor that is forked already, so that the next command need not wait for one.
};

// Beside the running program, else where the library was installed; never through PATH.
Result<std::string> find_helper();

// What the host offers and the plan that follows, from a real trial of every step. A plan that would be refused is
// returned too.
struct Diagnosis {
  Host host;
  Plan plan;
};
Result<Diagnosis> diagnose(const Spec& spec, const std::string& program);

// One command under a helper of its own, confined as by `beneath run`.
Result<Outcome> run_confined(const Spec& spec, const std::string& program, const Command& command);

}  // namespace beneath
