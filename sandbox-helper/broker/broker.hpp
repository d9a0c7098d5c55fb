#pragma once

#include "common/plan/protocol.hpp"
#include "sandbox-helper/broker/commit.hpp"
#include "sandbox-helper/broker/ipc_calls.hpp"
#include "sandbox-helper/broker/look_calls.hpp"
#include "sandbox-helper/broker/open_calls.hpp"
#include "sandbox-helper/broker/own_domains.hpp"
#include "sandbox-helper/broker/process_calls.hpp"
#include "sandbox-helper/broker/servers.hpp"
#include "sandbox-helper/broker/socket_calls.hpp"
#include "sandbox-helper/broker/tethers.hpp"
#include "sandbox-helper/broker/waits.hpp"

namespace beneath::broker {

// Serves the trapped calls of one job, on threads of its own. The supervisor's main thread serves none, so that time
// limits and signals always work; these are the things that it does for the broker.
class Broker {
 public:
  // `alarm` is a non-blocking eventfd, and `filter` is the command's.
  Broker(const Context& context, const Start& start, Fd listener, Fd alarm, std::vector<sock_filter> filter);
  Broker(Broker&&) = delete;

  // When this is readable, call wake(), which returns false if the job cannot be served.
  int fd() const { return servers_.started() || deserted_ ? alarm_.fd() : listener_.fd(); }
  bool wake();
  // By this time, call tend().
  std::optional<Clock::time_point> tend_at();
  void tend();
  // Takes each status from waitpid. False for one that only a tracer sees.
  bool take_status(pid_t thread, int status) { return tracer_.take(thread, status); }
  // To be called once the job's processes are gone. False if a thread is stuck, so that this must not be destroyed.
  bool finish(Outcome& outcome);

 private:
  static std::string title_of(const Start& start);
  CallResult dispatch(TrappedCall& call);
  CallResult describe_sandbox() const;
  CallResult prctl(TrappedCall& call);
  CallResult limit(TrappedCall& call, pid_t target, int resource, bool sets);
  CallResult affinity(TrappedCall& call);

  const Context& context_;
  const Start start_;
  Listener listener_;
  Alarm alarm_;
  Tracer tracer_;
  Servers servers_;
  Waits waits_{listener_, alarm_, tracer_};
  OwnDomains own_domains_{context_.host.pidfd_getfd};
  Tethers tethers_;
  const CallServices services_{listener_, servers_, waits_, tracer_, own_domains_, tethers_};
  std::optional<Clock::time_point> tend_at_;
  bool deserted_ = false;

  DenialLog log_;
  Bounds bounds_{context_, log_};
  Committer committer_{bounds_, alarm_, title_of(start_)};
  OpenCalls opens_{bounds_, committer_};
  LookCalls looks_{bounds_};
  SocketCalls sockets_{bounds_, committer_};
  ProcessCalls processes_{log_};
  IpcCalls ipc_;
};

}  // namespace beneath::broker
