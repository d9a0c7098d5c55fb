#include "sandbox-helper/filter/seccomp.hpp"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "sandbox-helper/filter/filter_variant.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath {
namespace {
#include "sandbox-helper/filter/filter_programs.inc"
}  // namespace

unsigned filter_variant(const Plan& plan, const Host& host) {
  // Inside another Beneath a refusal of ours would override what its broker serves.
  if (host.nested) return 0;
  if (!plan.broker) return plan.namespaces && !host.landlock_scopes ? kTrapSignals : 0U;
  return kBroker | (plan.broker_sockets ? kTrapSockets : 0U) | (plan.broker_signals ? kTrapSignals : 0U) |
         (plan.namespaces ? 0U : kNoNamespaces) | (plan.broker_network ? kHostNetwork : 0U);
}

std::span<const sock_filter> filter_program(unsigned variant) {
  return {kInstructions + kProgramStarts[variant], kInstructions + kProgramStarts[variant + 1]};
}

std::vector<sock_filter> command_filter(const Plan& plan, const Host& host, const JobTraits& job) {
  const auto whole = filter_program(filter_variant(plan, host));
  std::vector<sock_filter> overrides{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  const auto exempt = [&](bool if_so, std::initializer_list<std::uint32_t> numbers) {
    if (!if_so || !plan.broker) return;
    for (const std::uint32_t number : numbers) {
      overrides.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1));
      overrides.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    }
  };
  // The worker only reads by openat2, where Landlock would refuse it anything else. Its broker is narrowed as it is.
  exempt(job.is_worker && landlock_sees_every_open(plan, host), {SYS_openat2});
  exempt(job.is_worker, {SYS_landlock_create_ruleset, SYS_landlock_restrict_self});
  exempt(host.pidfd_getfd, {SYS_landlock_create_ruleset, SYS_inotify_init1});
  exempt(!job.has_host_grants, {SYS_recvfrom, SYS_recvmsg, SYS_getsockname});
  exempt(!host.no_tracer.empty(), {SYS_rt_sigaction});
  // Read-only mounts hold the times of all that is outside, but for an inherited stream.
  const bool mounts_hold_times = plan.namespaces && !job.has_file_as_stream;
  exempt(mounts_hold_times, {SYS_utimensat});
#ifdef SYS_utime
  exempt(mounts_hold_times, {SYS_utime, SYS_utimes, SYS_futimesat});
#endif
  const auto trap_reads = [&](std::uint32_t number, std::uint32_t flags_argument) {
    if (!job.has_stand_ins || job.is_worker || plan.namespaces || !plan.broker) return;
    const auto flags =
        static_cast<std::uint32_t>(offsetof(seccomp_data, args) + flags_argument * sizeof(std::uint64_t));
    overrides.insert(overrides.end(),
                     {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 4), BPF_STMT(BPF_LD | BPF_W | BPF_ABS, flags),
                      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_DIRECTORY | O_PATH, 1, 0),
                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
                      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))});
  };
  trap_reads(SYS_openat, 2);
#ifdef SYS_open
  trap_reads(SYS_open, 1);
#endif
  std::vector<sock_filter> program(whole.begin(), whole.end());
  program.insert(program.begin() + kArchitectureCheckLength, overrides.begin(), overrides.end());
  return program;
}

Result<> load_supervisor_filter() {
  const auto program = filter_program(kForSupervisor);
  const sock_fprog filter{static_cast<unsigned short>(program.size()), const_cast<sock_filter*>(program.data())};
  const long result = ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter);
  return result > 0 ? fail_errno("seccomp", ESRCH) : checked(result, "seccomp");
}

Result<Fd> load_filter(std::span<const sock_filter> program, bool with_listener) {
  // Once the broker has a call, only a fatal signal may cut it short: a restarted call would take effect twice.
  const unsigned flags = with_listener ? SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV : 0;
  const sock_fprog filter{static_cast<unsigned short>(program.size()), const_cast<sock_filter*>(program.data())};
  TRY(checked(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs"));
  const long listener = ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
  TRY(checked(listener, "seccomp"));
  if (with_listener && listener == 0) return fail_errno("seccomp gave no listener", EBADF);
  return with_listener ? Fd(static_cast<int>(listener)) : Fd();
}

}  // namespace beneath
