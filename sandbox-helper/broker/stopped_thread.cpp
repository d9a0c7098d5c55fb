#include "sandbox-helper/broker/stopped_thread.hpp"

#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

namespace beneath::broker {

#ifdef __x86_64__

std::optional<StoppedThread> StoppedThread::after_call(pid_t thread) {
  StoppedThread stopped;
  stopped.thread_ = thread;
  if (::ptrace(PTRACE_GETREGS, thread, 0, &stopped.registers_) != 0 || stopped.call().nr < 0) return std::nullopt;
  return stopped;
}

seccomp_data StoppedThread::call() const {
  const user_regs_struct& r = registers_;
  return {static_cast<int>(r.orig_rax), AUDIT_ARCH_X86_64, r.rip, {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9}};
}

long StoppedThread::result() const { return static_cast<long>(registers_.rax); }

void StoppedThread::set_result(long result) {
  registers_.rax = result;
  restore();
}

void StoppedThread::aim_at_ioctl(int fd, unsigned long request) const {
  constexpr int kCallInstructionBytes = 2;
  user_regs_struct aimed = registers_;
  aimed.rip -= kCallInstructionBytes;
  aimed.orig_rax = ~0ULL;
  aimed.rax = SYS_ioctl;
  aimed.rdi = fd;
  aimed.rsi = request;
  aimed.rdx = 0;
  ::ptrace(PTRACE_SETREGS, thread_, 0, &aimed);
}

void StoppedThread::restore() const { ::ptrace(PTRACE_SETREGS, thread_, 0, &registers_); }

#else

std::optional<StoppedThread> StoppedThread::after_call(pid_t /*thread*/) { return std::nullopt; }
seccomp_data StoppedThread::call() const { return {}; }
long StoppedThread::result() const { return 0; }
void StoppedThread::set_result(long /*result*/) {}
void StoppedThread::aim_at_ioctl(int /*fd*/, unsigned long /*request*/) const {}
void StoppedThread::restore() const {}

#endif

}  // namespace beneath::broker
