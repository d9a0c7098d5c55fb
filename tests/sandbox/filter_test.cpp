// The compiled seccomp programs, as data. No call named here is ever made.

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "common/base/text.hpp"
#include "common/kernel/syscalls.hpp"
#include "sandbox-helper/filter/evaluate.hpp"
#include "sandbox-helper/filter/filter_variant.hpp"
#include "sandbox-helper/filter/seccomp.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

#ifdef __x86_64__
constexpr std::uint32_t kNative = AUDIT_ARCH_X86_64;
#else
constexpr std::uint32_t kNative = AUDIT_ARCH_AARCH64;
#endif
constexpr std::uint32_t kAllow = SECCOMP_RET_ALLOW;
constexpr std::uint32_t kTrap = SECCOMP_RET_USER_NOTIF;
constexpr std::uint32_t kKill = SECCOMP_RET_KILL_PROCESS;
constexpr std::uint32_t refuse(std::uint32_t error) { return SECCOMP_RET_ERRNO | error; }

using Arguments = std::array<std::uint64_t, 6>;

struct Filter {
  unsigned variant;
  std::vector<sock_filter> program;  // In place of the variant's.

  bool has(unsigned bits) const { return (variant & bits) == bits; }
  std::uint32_t trap_if(unsigned bits) const { return has(kBroker | bits) ? kTrap : kAllow; }

  std::uint32_t answer(std::uint32_t number, const Arguments& arguments = {}, std::uint32_t arch = kNative) const {
    seccomp_data call{.nr = static_cast<int>(number), .arch = arch};
    std::ranges::copy(arguments, call.args);
    const std::uint32_t action = evaluate_filter(program.empty() ? filter_program(variant) : program, call);
    if (action == kUnknownAction) throw std::runtime_error("the program cannot be evaluated");
    return action;
  }

  // The kernel ignores the upper half of an int, so a call that is stopped must stay stopped whatever is there.
  void expect(std::uint32_t action, std::initializer_list<int> numbers, const Arguments& arguments = {}) const {
    for (const int number : numbers) {
      INFO(cat("call ", number, "(", arguments[0], ", ", arguments[1], ", ", arguments[2], ", ", arguments[3], ")"));
      CHECK(answer(number, arguments) == action);
      for (std::size_t index = 0; index < arguments.size() && action != kAllow; ++index) {
        for (const std::uint64_t upper : {1ULL << 32, ~0ULL << 32}) {
          Arguments dressed = arguments;
          dressed[index] |= upper;
          if (answer(number, dressed) == kAllow) FAIL_CHECK("allowed with the upper half of argument ", index, " set");
        }
      }
    }
  }
};

void for_every_filter(const std::function<void(const Filter&)>& body) {
  for (unsigned variant = 0; variant < kFilterVariants; ++variant) {
    INFO("variant ", variant);
    body({variant});
  }
}

TEST_CASE("no call of another architecture runs") {
  for_every_filter([](const Filter& filter) {
    int escapes = 0;
    for (std::uint32_t number = 0; number < 600; ++number) {
      for (const std::uint32_t arch : {AUDIT_ARCH_I386, AUDIT_ARCH_ARM}) {
        escapes += filter.answer(number, {}, arch) == kKill ? 0 : 1;
      }
      const std::uint32_t x32 = filter.answer(0x40000000 | number);
      escapes += x32 == kKill || x32 == refuse(ENOSYS) ? 0 : 1;
    }
    CHECK(escapes == 0);
  });
}

TEST_CASE("calls past the reviewed range, and those whose arguments a filter cannot see, do not exist") {
  for_every_filter([](const Filter& filter) {
    for (int number = sys::kLastReviewed + 1; number < 600; ++number) CHECK(filter.answer(number) == refuse(ENOSYS));
    filter.expect(refuse(ENOSYS), {0x3fffffff, SYS_clone3, SYS_io_uring_setup, SYS_io_uring_enter,
                                   SYS_io_uring_register, sys::kSetxattrat, sys::kGetxattrat, sys::kListxattrat,
                                   sys::kRemovexattrat, sys::kFileSetattr, sys::kOpenTreeAttr});
  });
}

TEST_CASE("the kernel's wider surface is closed") {
  for_every_filter([](const Filter& filter) {
    filter.expect(refuse(EPERM), {SYS_mount, SYS_umount2, SYS_pivot_root, SYS_chroot, SYS_open_tree, SYS_move_mount,
                                  SYS_fsopen, SYS_mount_setattr, SYS_setns, SYS_bpf, SYS_perf_event_open,
                                  SYS_userfaultfd, SYS_add_key, SYS_request_key, SYS_keyctl, SYS_open_by_handle_at});
    filter.expect(refuse(EPERM), {SYS_clone, SYS_unshare}, {CLONE_NEWUSER | CLONE_NEWNS | SIGCHLD});
    for (const std::uint64_t request : {TIOCSTI, TIOCLINUX, TIOCSETD})
      filter.expect(refuse(EPERM), {SYS_ioctl}, {0, request});
    for (const std::uint64_t request : {TCGETS, TIOCGWINSZ, TIOCSPGRP, FIONREAD})
      filter.expect(kAllow, {SYS_ioctl}, {0, request});
    filter.expect(refuse(EBUSY), {SYS_seccomp}, {SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER | 1});
    filter.expect(kAllow, {SYS_seccomp}, {SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC});
  });
}

TEST_CASE("only unix, IP and routing sockets can be made") {
  for_every_filter([](const Filter& filter) {
    for (std::uint64_t family = 1; family < 64; ++family) {
      const bool known = family == AF_UNIX || family == AF_INET || family == AF_INET6 || family == AF_NETLINK;
      filter.expect(known ? filter.trap_if(kTrapSockets) : refuse(EAFNOSUPPORT), {SYS_socket}, {family, SOCK_DGRAM});
      if (!known) filter.expect(refuse(EAFNOSUPPORT), {SYS_socketpair}, {family, SOCK_STREAM});
    }
    for (std::uint64_t protocol = NETLINK_ROUTE + 1; protocol < MAX_LINKS; ++protocol) {
      filter.expect(refuse(EAFNOSUPPORT), {SYS_socket}, {AF_NETLINK, SOCK_RAW, protocol});
    }
    filter.expect(kAllow, {SYS_socketpair}, {AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC});
    for (const std::uint64_t type : {SOCK_DGRAM, SOCK_RAW}) {
      filter.expect(filter.trap_if(kTrapSockets), {SYS_socketpair}, {AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK});
    }
    if (!filter.has(kBroker | kTrapSockets)) return;
    filter.expect(kTrap, {SYS_bind, SYS_connect, SYS_listen});
    filter.expect(refuse(EOPNOTSUPP), {SYS_sendto, SYS_sendmmsg}, {3, 0, 0, MSG_FASTOPEN | MSG_NOSIGNAL});
    filter.expect(refuse(EOPNOTSUPP), {SYS_sendmsg}, {3, 0, MSG_FASTOPEN});
    filter.expect(refuse(EOPNOTSUPP), {SYS_sendto}, {3, 1, 1, MSG_FASTOPEN, 1, 16});
    filter.expect(filter.trap_if(kHostNetwork), {SYS_sendto, SYS_recvfrom}, {3, 1, 1, 0, 1, 16});
    filter.expect(filter.trap_if(kHostNetwork), {SYS_sendmsg, SYS_sendmmsg, SYS_recvmsg}, {3, 1});
    if (!filter.has(kHostNetwork)) return;
    filter.expect(refuse(EPERM), {SYS_setsockopt}, {3, IPPROTO_IP, IP_ADD_MEMBERSHIP});
    filter.expect(refuse(EPERM), {SYS_setsockopt}, {3, IPPROTO_IPV6, MCAST_JOIN_GROUP});
  });
}

TEST_CASE("reads, closes and forks never wait for the broker") {
  for_every_filter([](const Filter& filter) {
    filter.expect(kAllow, {SYS_read, SYS_pread64, SYS_write, SYS_close, SYS_close_range, SYS_getdents64, SYS_statx,
                           SYS_newfstatat, SYS_readlinkat, SYS_mmap, SYS_futex, SYS_execve, SYS_wait4, SYS_exit_group,
                           SYS_umask, SYS_sendto, SYS_recvfrom, SYS_accept4, SYS_prlimit64});
    filter.expect(kAllow, {SYS_sendmsg, SYS_recvmsg}, {3, 1, MSG_NOSIGNAL});
    filter.expect(kAllow, {SYS_clone}, {CLONE_VM | CLONE_VFORK | SIGCHLD});
    filter.expect(kAllow, {SYS_clone}, {CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD});
    filter.expect(kAllow, {SYS_openat}, {3, 1, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_DIRECTORY | O_NOFOLLOW});
    filter.expect(kAllow, {SYS_fcntl}, {3, F_SETFD, FD_CLOEXEC});
    filter.expect(kAllow, {SYS_prctl}, {PR_SET_NAME});
#ifdef SYS_open
    filter.expect(kAllow, {SYS_fork, SYS_vfork, SYS_open});
#endif
  });
}

TEST_CASE("every change of a name, of content or of metadata goes to the broker") {
  for_every_filter([](const Filter& filter) {
    const std::uint32_t trap = filter.trap_if(0);
    for (const std::uint64_t flags : {O_WRONLY, O_RDWR, O_ACCMODE, O_CREAT, O_TRUNC, O_TMPFILE | O_RDWR}) {
      filter.expect(trap, {SYS_openat}, {3, 1, flags | O_CLOEXEC});
#ifdef SYS_open
      filter.expect(trap, {SYS_open}, {1, flags});
#endif
    }
    filter.expect(trap, {SYS_openat2});
    filter.expect(trap, {SYS_mkdirat, SYS_mknodat, SYS_symlinkat, SYS_linkat, SYS_renameat, SYS_renameat2, SYS_unlinkat,
                         SYS_truncate, SYS_fchmod, SYS_fchmodat, sys::kFchmodat2, SYS_setxattr, SYS_lsetxattr,
                         SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr});
    for (const std::uint64_t request : {sys::kSetFlags, sys::kSetFsxattr})
      filter.expect(trap, {SYS_ioctl}, {3, request});
    filter.expect(trap, {SYS_fchown, SYS_fchownat, SYS_utimensat});
#ifdef SYS_open
    filter.expect(
        trap, {SYS_creat, SYS_mkdir, SYS_mknod, SYS_symlink, SYS_link, SYS_rename, SYS_unlink, SYS_rmdir, SYS_chmod});
    filter.expect(trap, {SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat});
#endif
  });
}

TEST_CASE("what reads by a path unseen by Landlock goes to the broker, where no mount view hides the host") {
  for_every_filter([](const Filter& filter) {
    filter.expect(filter.trap_if(kNoNamespaces),
                  {SYS_getxattr, SYS_lgetxattr, SYS_listxattr, SYS_llistxattr, SYS_inotify_add_watch});
  });
}

TEST_CASE("calls that are aimed at a process or a shared object go to the broker, or fail without one") {
  for_every_filter([](const Filter& filter) {
    filter.expect(filter.trap_if(0), {SYS_prlimit64, SYS_sched_setaffinity, SYS_sched_setscheduler, SYS_sched_setattr},
                  {1234});
    filter.expect(filter.trap_if(kTrapSignals), {SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo}, {1234});
    filter.expect(filter.trap_if(kTrapSignals), {SYS_fcntl}, {3, F_SETOWN, 1234});
    const std::uint32_t stopped = filter.has(kBroker) ? kTrap : refuse(EPERM);
    filter.expect(stopped, {SYS_setpriority, SYS_ioprio_set}, {2});
    if (filter.has(kTrapSignals)) {
      filter.expect(stopped, {SYS_kill}, {0, SIGTERM});
      filter.expect(refuse(EPERM), {SYS_fcntl}, {3, F_SETOWN_EX});
    }
    filter.expect(
        filter.has(kNoNamespaces) ? stopped : kAllow,
        {SYS_shmget, SYS_shmat, SYS_shmctl, SYS_semget, SYS_semop, SYS_semctl, SYS_msgget, SYS_msgsnd, SYS_msgrcv});
  });
}

TEST_CASE("a job is spared only the traps that it has no need of") {
  const Host host{.landlock_abi = 9, .landlock_scopes = true, .pidfd_getfd = true};
  const auto filter_for = [](const Host& on, JobTraits job) {
    return Filter{0, command_filter(make_plan({}, on), on, job)};
  };
  Host bare = host;
  bare.no_namespaces = bare.no_tracer = "refused";
  filter_for(host, {}).expect(kAllow, {SYS_utimensat});
  filter_for(host, {.has_file_as_stream = true}).expect(kTrap, {SYS_utimensat});
  filter_for(bare, {}).expect(kTrap, {SYS_utimensat});
  filter_for(host, {}).expect(kTrap, {SYS_openat2, SYS_landlock_restrict_self, SYS_ptrace, SYS_fchmod});
  filter_for(host, {.is_worker = true}).expect(kAllow, {SYS_openat2, SYS_landlock_restrict_self});
  for (const std::uint64_t signal : {SIGINT, SIGALRM, SIGCHLD, SIGWINCH, 34, 64}) {
    filter_for(host, {}).expect(kTrap, {SYS_rt_sigaction}, {signal, 1});
    filter_for(host, {}).expect(kAllow, {SYS_rt_sigaction}, {signal, 0});
    filter_for(bare, {}).expect(kAllow, {SYS_rt_sigaction}, {signal, 1});
  }
  filter_for(bare, {}).expect(kAllow, {SYS_openat}, {3, 1, O_RDONLY});
  filter_for(host, {.has_stand_ins = true}).expect(kAllow, {SYS_openat}, {3, 1, O_RDONLY});
  filter_for(bare, {.has_stand_ins = true}).expect(kTrap, {SYS_openat}, {3, 1, O_RDONLY});
  filter_for(bare, {.has_stand_ins = true}).expect(kAllow, {SYS_openat}, {3, 1, O_DIRECTORY});
  filter_for(bare, {.has_stand_ins = true}).expect(kTrap, {SYS_openat}, {3, 1, O_TMPFILE | O_RDWR});
  CHECK(filter_for(host, {}).answer(SYS_utimensat, {}, AUDIT_ARCH_I386) == kKill);
}

TEST_CASE("the supervisor can start no program, and has no more of the kernel than a command") {
  const Filter filter{kForSupervisor};
  filter.expect(refuse(EPERM), {SYS_execve, SYS_execveat, SYS_mount, SYS_bpf, SYS_keyctl, SYS_setns});
  filter.expect(refuse(EPERM), {SYS_ioctl}, {0, TIOCSTI});
  filter.expect(refuse(EPERM), {SYS_unshare}, {CLONE_NEWUSER});
  filter.expect(refuse(EAFNOSUPPORT), {SYS_socket}, {AF_VSOCK, SOCK_STREAM});
  filter.expect(refuse(ENOSYS), {SYS_io_uring_setup});
  filter.expect(kAllow, {SYS_mkdirat, SYS_ptrace, SYS_process_vm_readv, SYS_connect});
}

TEST_CASE("a filter without a broker traps nothing") {
  for_every_filter([](const Filter& filter) {
    CHECK(filter_program(filter.variant).size() <= BPF_MAXINSNS);
    if (filter.has(kBroker)) return;
    for (const sock_filter& line : filter_program(filter.variant)) {
      if (line.code == (BPF_RET | BPF_K)) CHECK(line.k != kTrap);
    }
  });
}

}  // namespace
}  // namespace beneath::test
