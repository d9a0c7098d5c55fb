#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/channel.hpp"
#include "plan/outcome.hpp"
#include "plan/spec.hpp"

namespace beneath {

struct Command {
  std::vector<std::string> argv;  // argv[0] is looked up in the sandbox's PATH.
  std::string workdir = ".";      // From the root, with no links in it; opened with RESOLVE_BENEATH.
  std::array<int, 3> streams{0, 1, 2};
  std::optional<std::chrono::milliseconds> timeout;
};

// One confined process tree. Dropping it ends the tree.
class Job {
 public:
  // Readable once wait() will not block.
  int fd() const;
  // Ends the whole tree. Safe from any thread, also during wait().
  void cancel() const;
  // An error means that the command never ran or that the helper died.
  Result<Outcome> wait();
};

// The launcher's side of one resident sandbox-helper, and of the network grants that go with it. Safe for concurrent
// use, and tied to no thread. Dropping it ends the helper and all its jobs, and waits for them.
class Helper {
 public:
  // Returns once the helper is confined. `program` is the path of sandbox-helper.
  static Result<std::unique_ptr<Helper>> start(const Spec& spec, const std::string& program);
  ~Helper();

  pid_t pid() const;
  bool alive() const;
  const Host& host() const;
  const Plan& plan() const;

  Result<Job> spawn(const Command& command);
  // Starts a file-tool worker, confined to the root alone, which runs serve_file_tools on the far end of `socket`.
  Result<Job> spawn_worker(int socket);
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

// One command under a helper of its own, exactly as `beneath run` starts it.
Result<Outcome> run_confined(const Spec& spec, const std::string& program, const Command& command);

}  // namespace beneath
