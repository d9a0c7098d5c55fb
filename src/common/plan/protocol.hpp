#pragma once

#include <sched.h>
#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/wire.hpp"
#include "common/plan/outcome.hpp"
#include "common/plan/plan.hpp"
#include "common/plan/spec.hpp"

// What the launcher and sandbox-helper say to each other. The helper is sent a Setup and answers Ready. After that a
// one-command helper is itself the job's supervisor, while a resident one is sent a new channel for each job.
namespace beneath {

constexpr int kControlFd = 3;
constexpr const char* kWorkerArgument = "--worker";
constexpr const char* kUndoArgument = "--undo";

enum class HelperMode : std::uint8_t { one_command, resident, last = resident };

// How a helper's process came to be.
struct HelperOrigin {
  bool in_namespaces = false;  // Cloned straight into them, by a launcher with these ids.
  uid_t uid = 0;
  gid_t gid = 0;
  std::string no_namespaces;  // Why that has failed, if it has been tried.
};
constexpr int kFirstNamespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID;

struct Setup {
  HelperMode mode = HelperMode::one_command;
  Spec spec;
  WIRE_FIELDS(mode, spec)
};

struct WireError {
  Code code = Code::ok;
  std::string message;
  WIRE_FIELDS(code, message)

  static WireError of(const Error& error) { return {error.code, error.message}; }
  Result<> raise() const { return code == Code::ok ? Result<>() : fail(code, message); }
};

// With it come, each where the spec and the plan call for it: the proxy's listener, a listener for each allowed port,
// and a channel that answers an address family with a socket of the network namespace.
struct Ready {
  WireError error;
  Host host;
  Plan plan;
  std::string proxy_token;
  bool start_again = false;  // A helper that was born in namespaces cannot leave them, so another must take over.
  WIRE_FIELDS(error, host, plan, proxy_token, start_again)
};

// The first message to a job. A resident helper's jobs get their three streams with it.
struct Start {
  std::vector<std::string> argv;  // Empty for the file-tool worker.
  std::string workdir;
  std::int64_t timeout_ms = 0;
  bool undoes = false;  // With no argv, it carries out the orders on its standard input instead.
  WIRE_FIELDS(argv, workdir, timeout_ms, undoes)
};

// Each later one is a signal for the command. A job is cancelled by shutting the channel for writing.
using SignalOrder = std::int32_t;
// SIGCONT, unless the stop that was reported is over: a shell's `fg` reaches the command by itself, and a second
// SIGCONT that came late would undo the next Ctrl-Z.
constexpr SignalOrder kEndReportedStop = 0;

struct JobReport {
  std::int32_t stopped_by = 0;  // If set, the command has only stopped, and another report will follow.
  WireError error;
  Outcome outcome;
  WIRE_FIELDS(stopped_by, error, outcome)
};

}  // namespace beneath
