#pragma once

#include <sys/types.h>

#include <array>
#include <memory>
#include <string>

#include "common/base/channel.hpp"
#include "common/plan/protocol.hpp"
#include "launcher/launch/network.hpp"

namespace beneath {

// A sandbox-helper process and the network grants that are served for it. Dropping it ends it and waits for it.
class HelperProcess {
 public:
  static Result<HelperProcess> spawn(const std::string& program, const std::array<int, 3>& streams);
  // For a launcher with no other thread: a copy of this process that calls `entry`, with our standard streams. With
  // `in_namespaces` it is tried there first, and ready() may then ask for another. `program` is the path of
  // sandbox-helper, by which the proxy is found.
  using Entry = void (*)(const HelperOrigin&);
  static Result<HelperProcess> fork(const std::string& program, Entry entry, HelperOrigin origin);
  HelperProcess(HelperProcess&&) = default;
  ~HelperProcess();

  Result<> send_setup(HelperMode mode, const Spec& spec) const;
  // Waits for the end of its set-up, and starts to serve the grants. host() and plan() are set even if that failed.
  Result<> await_ready(const Spec& spec);
  // For a launcher that is about to exit, once the job has ended: spares it the wait while the kernel takes the
  // namespaces down.
  void leave_to_exit();

  pid_t pid() const { return pid_; }
  bool alive() const;
  const Channel& control() const { return control_; }
  const Ready& ready() const { return ready_; }
  const Host& host() const { return ready_.host; }
  const Plan& plan() const { return ready_.plan; }
  const std::shared_ptr<Network>& network() const { return network_; }

 private:
  HelperProcess() = default;

  std::string program_;
  pid_t pid_ = 0;
  Fd pidfd_;
  Channel control_;
  Ready ready_;
  std::shared_ptr<Network> network_;
};

// Whether a command must wait for await_ready() before it starts.
inline bool has_network_grants(const Spec& spec) {
  return !spec.net_all && !(spec.allow_host.empty() && spec.allow_port.empty() && spec.publish.empty());
}

// Only its owner can open a pipe again as /dev/stdout, so a command that runs as another user is given its pipes.
void give_pipes(const Spec& spec, const std::array<int, 3>& streams);

// The end of a job as its supervisor reported it, with what the proxy has refused since `first_denial`.
Result<Outcome> outcome_of(Result<JobReport> report, Network* network, std::uint64_t first_denial);

}  // namespace beneath
