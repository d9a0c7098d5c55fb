#pragma once

#include <chrono>

#include "sandbox-helper/broker/ipc_calls.hpp"
#include "sandbox-helper/broker/metadata_calls.hpp"
#include "sandbox-helper/broker/open_calls.hpp"
#include "sandbox-helper/broker/process_calls.hpp"
#include "sandbox-helper/broker/socket_calls.hpp"
#include "sandbox-helper/broker/watch_calls.hpp"

namespace beneath::broker {

// Serves the trapped calls of one job.
class Broker {
 public:
  Broker(const Context& context, Fd listener) : context_(context), listener_(std::move(listener)) {}

  Broker(Broker&&) = delete;
  // The threads use the members below them.
  ~Broker() { background_.stop(); }

  int fd() const { return listener_.fd(); }
  // To be called when fd() is readable.
  void serve_one();
  // While this is true, tend() must be called every few milliseconds.
  bool needs_tending() const { return !vetting_.idle() || !background_.idle(); }
  void tend();
  // To be called once the job's processes are gone.
  void finish(Outcome& outcome);

 private:
  CallResult dispatch(TrappedCall& call);
  CallResult dispatch_legacy(TrappedCall& call);
  CallResult describe_sandbox() const;

  const Context& context_;
  Listener listener_;
  Threads threads_;
  bool sets_affinities_ = false;  // The job sets those of other threads, and we could undo that.
  DenialLog log_;
  Background background_{listener_};
  Gate gate_{context_, log_};
  Vetting vetting_{gate_};
  OpenCalls opens_{gate_, vetting_, background_};
  NameCalls names_{gate_, vetting_};
  MetadataCalls metadata_{gate_};
  WatchCalls watches_{gate_};
  SocketCalls sockets_{gate_, names_, background_};
  ProcessCalls processes_{log_};
  IpcCalls ipc_;
};

}  // namespace beneath::broker
