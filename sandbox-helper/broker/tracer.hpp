#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "sandbox-helper/broker/alarm.hpp"
#include "sandbox-helper/broker/stopped_thread.hpp"

namespace beneath::broker {

// Until the broker has heard a trapped call, a signal can cut it short, and a handler without SA_RESTART then sees
// EINTR from a call that never gives it. So a process that installs such a handler is traced, with its forks, until it
// execs, and such a call is made again after the handler. No other process is traced for more than a moment.
//
// Only the main thread may call ptrace, so the broker's threads ask it to and wait.
class Tracer {
 public:
  Tracer(const Alarm& alarm, std::vector<sock_filter> filter) : alarm_(alarm), filter_(std::move(filter)) {}

  // For the broker's threads.
  bool follows(pid_t thread);
  // With `undumpable`, its forks are also kept from leaving a core and from being traced. False if it cannot be traced.
  bool follow(pid_t process, bool undumpable = false);
  bool is_undumpable(pid_t thread);
  void make_dumpable(pid_t process);
  // Lets go of a thread for a debugger. One that waits for our answer stops only once it has that, so do not `wait`.
  // False for an undumpable one.
  bool release(pid_t thread, bool wait);
  // Makes a thread that waits for our answer go through the kernel's signal handling when it has that.
  bool interrupt(pid_t thread);
  // Has such a thread make its descriptor its controlling terminal before it runs on.
  void give_terminal(pid_t thread, int fd);
  // This call really waits, so a signal is to interrupt it as usual. That holds until the thread's next call.
  void note_wait(const seccomp_notif& call);
  void note_call(pid_t thread);

  // For the main thread.
  void serve_requests();
  // Takes a status from waitpid. False for a stop that is ours alone, and that the thread's parent would not see.
  bool take(pid_t thread, int status);
  void close();

 private:
  struct Wait {
    seccomp_data call;
    std::string socket;  // A later connect may have the same arguments.
  };
  struct Errand {
    int terminal;
    std::optional<StoppedThread> from;  // Set once it is under way.
    std::uint64_t signal_mask = 0;
    int stops_left = 2;  // One on the way into the call, and one on the way out.
  };
  struct Tracee {
    bool followed = false;  // If not, it is let go at its next stop.
    bool undumpable = false;
    std::optional<Wait> wait;
    std::optional<Errand> errand;
  };
  using Lock = std::unique_lock<std::mutex>;

  void on_main_thread(Lock& lock, const std::function<void()>& request);
  Tracee* seize(pid_t thread);
  Tracee& adopt(pid_t child);
  void mend_result(pid_t thread, Tracee& tracee);
  bool run_errand(pid_t thread, Tracee& tracee, bool at_call);
  void forget(pid_t thread);

  const Alarm& alarm_;
  const std::vector<sock_filter> filter_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<const std::function<void()>*> requests_;
  std::uint64_t rounds_served_ = 0;
  bool closed_ = false;
  std::unordered_map<pid_t, Tracee> tracees_;
  std::unordered_map<pid_t, Clock::time_point> promised_;  // To a debugger that is about to attach.
};

}  // namespace beneath::broker
