#pragma once

#include <linux/seccomp.h>
#include <sys/types.h>
#include <sys/user.h>

#include <optional>

namespace beneath::broker {

// aarch64 decides the fate of an interrupted call before the tracer sees it, and keeps that out of the registers.
#ifdef __x86_64__
constexpr bool kCanChangeCalls = true;
#else
constexpr bool kCanChangeCalls = false;
#endif

// The registers of a thread that has stopped for its tracer. All that depends on the architecture is here.
class StoppedThread {
 public:
  // Nothing unless it is on its way back from a system call.
  static std::optional<StoppedThread> after_call(pid_t thread);

  seccomp_data call() const;
  long result() const;
  void set_result(long result);

  // Sets it up to make an ioctl as soon as it runs. restore() takes it back to where it was.
  void aim_at_ioctl(int fd, unsigned long request) const;
  void restore() const;

 private:
  pid_t thread_ = 0;
  user_regs_struct registers_{};
};

}  // namespace beneath::broker
