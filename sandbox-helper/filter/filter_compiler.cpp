// filter-compiler ARCH OUTPUT: the seccomp rules, written out as BPF programs for sandbox-helper to include.

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <vector>

#include "common/kernel/syscalls.hpp"
#include "sandbox-helper/filter/filter_variant.hpp"

namespace beneath {
namespace {

using Names = std::initializer_list<const char*>;
using Values = std::initializer_list<std::uint32_t>;

void require(bool succeeded, const char* what) {
  if (succeeded) return;
  std::fprintf(stderr, "filter-compiler: failed at %s\n", what);
  std::exit(1);
}

// Only masked comparisons: the kernel ignores the upper half of an int argument, and a plain comparison would not.
scmp_arg_cmp masked(unsigned argument, std::uint32_t mask, std::uint32_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}
scmp_arg_cmp equals(unsigned argument, std::uint32_t value) { return masked(argument, ~0U, value); }
scmp_arg_cmp has(unsigned argument, std::uint32_t bits) { return masked(argument, bits, bits); }
// Errs on the side of matching.
scmp_arg_cmp differs(unsigned argument, std::uint32_t value) { return {argument, SCMP_CMP_NE, value, 0}; }

class Filter {
 public:
  Filter(std::uint32_t architecture, unsigned variant) : architecture_(architecture), variant_(variant) {
    if (architecture != seccomp_arch_native()) {
      require(seccomp_arch_add(context_, architecture) == 0 && seccomp_arch_remove(context_, SCMP_ARCH_NATIVE) == 0,
              "the architecture");
    }
    require(seccomp_attr_set(context_, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) == 0, "BADARCH");
    require(seccomp_attr_set(context_, SCMP_FLTATR_CTL_OPTIMIZE, 2) == 0, "OPTIMIZE");
    close_the_kernel();
    close_ioctls();
    limit_sockets();
    if (with(kForSupervisor)) {
      rule(kDeny, {"execve", "execveat"});
      return;
    }
    limit_processes();
    if (with(kBroker)) trap_files();
    if (with(kBroker)) trap_for_tracer();
  }
  Filter(Filter&&) = delete;
  ~Filter() { seccomp_release(context_); }

  std::vector<sock_filter> program() const {
    const int file = memfd_create("filter", 0);
    require(seccomp_export_bpf(context_, file) == 0, "the export");
    std::vector<sock_filter> body(static_cast<std::size_t>(lseek(file, 0, SEEK_CUR)) / sizeof(sock_filter));
    require(pread(file, body.data(), body.size() * sizeof(sock_filter), 0) > 0, "reading the export");
    close(file);
    std::vector<sock_filter> whole{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, architecture_, 1, 0),
                                   BPF_STMT(BPF_RET | BPF_K, SCMP_ACT_KILL_PROCESS)};
    const std::vector<sock_filter> newest = prologue();
    whole.insert(whole.end(), newest.begin(), newest.end());
    whole.insert(whole.end(), body.begin(), body.end());
    return whole;
  }

 private:
  static constexpr std::uint32_t kDeny = SCMP_ACT_ERRNO(EPERM);
  static constexpr std::uint32_t kAbsent = SCMP_ACT_ERRNO(ENOSYS);

  bool with(unsigned bit) const { return (variant_ & bit) != 0; }
  std::uint32_t trap() const { return with(kBroker) ? SCMP_ACT_NOTIFY : kDeny; }

  void rule(std::uint32_t action, Names names, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    for (const char* name : names) {
      const int number = seccomp_syscall_resolve_name(name);
      require(number != __NR_SCMP_ERROR &&
                  seccomp_rule_add_array(context_, action, number, conditions.size(), conditions.begin()) == 0,
              name);
    }
  }

  // The calls that libseccomp may be too old to name, and all that are newer than the review. Numbers with the x32 bit
  // go on to its rule for foreign architectures. Programs fall back from the *xattrat calls and file_setattr to older
  // ones, which the broker serves.
  std::vector<sock_filter> prologue() const {
    constexpr std::uint32_t kX32 = 0x40000000;
    std::vector<sock_filter> checks;
    const auto answer = [&](std::uint16_t test, std::uint32_t number, std::uint32_t action) {
      checks.push_back(BPF_JUMP(static_cast<std::uint16_t>(BPF_JMP | test | BPF_K), number, 0, 1));
      checks.push_back(BPF_STMT(BPF_RET | BPF_K, action));
    };
    answer(BPF_JGT, sys::kLastReviewed, kAbsent);
    for (const int number : {sys::kStatmount, sys::kListmount, sys::kLsmSetSelfAttr, sys::kSetxattrat, sys::kGetxattrat,
                             sys::kListxattrat, sys::kRemovexattrat, sys::kOpenTreeAttr, sys::kFileSetattr}) {
      answer(BPF_JEQ, number, kAbsent);
    }
    if (with(kBroker)) answer(BPF_JEQ, sys::kFchmodat2, SCMP_ACT_NOTIFY);
    const auto length = static_cast<std::uint8_t>(checks.size());
    checks.insert(checks.begin(), {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                   BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, sys::kFchmodat2, 0, std::uint8_t(length + 1)),
                                   BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, kX32, length, 0)});
    return checks;
  }

  // Calls that only a capability unlocks need no rule: no process here has one, or can make a namespace to get one.
  void close_the_kernel() {
    rule(kDeny, {"mount",
                 "umount2",
                 "pivot_root",
                 "chroot",
                 "open_tree",
                 "move_mount",
                 "fsopen",
                 "fsconfig",
                 "fsmount",
                 "fspick",
                 "mount_setattr",
                 "setns",
                 "bpf",
                 "perf_event_open",
                 "userfaultfd",
                 "add_key",
                 "request_key",
                 "keyctl",
                 "open_by_handle_at",
                 "fanotify_init",
                 "syslog",
                 "quotactl",
                 "quotactl_fd",
                 "modify_ldt"});
    // Their arguments are out of a filter's sight, and programs know how to do without them.
    rule(kAbsent, {"clone3", "io_uring_setup", "io_uring_enter", "io_uring_register", "uselib"});
    // Every other namespace needs a capability, or this one with it.
    rule(kDeny, {"clone", "unshare"}, {has(0, CLONE_NEWUSER)});
    // A second listener would take over from the broker once that had gone.
    rule(SCMP_ACT_ERRNO(EBUSY), {"seccomp"},
         {equals(0, SECCOMP_SET_MODE_FILTER), has(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)});
  }

  void close_ioctls() {
    for (const std::uint32_t request :
         Values{TIOCSTI, TIOCLINUX, TIOCSETD, 0x40087602, 0x40086604,  // The two that set an inode's generation
                0x6609,                                                // EXT4_IOC_MIGRATE
                0x40806685,                                            // FS_IOC_ENABLE_VERITY
                0x800c6613,                                            // FS_IOC_SET_ENCRYPTION_POLICY
                0x40047211,                                            // FAT_IOCTL_SET_ATTRIBUTES
                // Btrfs makes and removes subvolumes, and changes their flags, without asking Landlock.
                0x50009401, 0x5000940e, 0x5000940f, 0x50009417, 0x50009418, 0x4008941a, 0x5000943f, 0xc0c89425}) {
      rule(kDeny, {"ioctl"}, {equals(1, request)});
    }
    // The console's keyboard table can be made to type.
    rule(kDeny, {"ioctl"}, {masked(1, 0xffffff00, 0x4b00)});
  }

  void limit_sockets() {
    // These masks cover every family below 64 but AF_UNIX, AF_INET, AF_INET6 and AF_NETLINK; the kernel has no higher.
    const std::uint32_t unsupported = SCMP_ACT_ERRNO(EAFNOSUPPORT);
    for (const std::uint32_t bits : Values{0x20, 0x04, 0x03, 0x11, 0x12, 0x18}) {
      rule(unsupported, {"socket", "socketpair"}, {has(0, bits)});
    }
    rule(unsupported, {"socket", "socketpair"}, {masked(0, 0x1e, 0x08)});
    rule(unsupported, {"socket"}, {equals(0, AF_NETLINK), differs(2, NETLINK_ROUTE)});
    if (!with(kBroker)) return;
    rule(trap(), {"bind", "connect", "listen"});
    if (!with(kTrapSockets)) return;
    for (const std::uint32_t family : Values{AF_UNIX, AF_INET, AF_INET6}) rule(trap(), {"socket"}, {equals(0, family)});
    rule(trap(), {"socket"}, {equals(0, AF_NETLINK), {2, SCMP_CMP_EQ, NETLINK_ROUTE, 0}});
    // The kernel reads SOCK_RAW as SOCK_DGRAM here.
    rule(trap(), {"socketpair"}, {equals(0, AF_UNIX), masked(1, 0xe, SOCK_DGRAM)});
    rule(SCMP_ACT_ERRNO(EOPNOTSUPP), {"sendto", "sendmmsg"}, {has(3, MSG_FASTOPEN)});
    rule(SCMP_ACT_ERRNO(EOPNOTSUPP), {"sendmsg"}, {has(2, MSG_FASTOPEN)});
    if (!with(kHostNetwork)) return;
    // For UDP. Whatever else is sent on such a socket fails, so the calls that streams are mostly used by are left
    // alone.
    rule(trap(), {"sendto"}, {masked(3, MSG_FASTOPEN, 0), differs(4, 0)});
    rule(trap(), {"recvfrom"}, {differs(4, 0)});
    rule(trap(), {"sendmsg", "recvmsg"}, {equals(2, 0)});
    rule(trap(), {"sendmmsg"}, {equals(3, 0)});
    rule(trap(), {"getsockname"});
    // On the host's own network, these could steer a packet for loopback out through another device.
    const auto refuse_options = [&](std::uint32_t level, Values options) {
      for (const std::uint32_t option : options) rule(kDeny, {"setsockopt"}, {equals(1, level), equals(2, option)});
    };
    refuse_options(SOL_SOCKET, {SO_BINDTODEVICE, SO_BINDTOIFINDEX});
    refuse_options(IPPROTO_IP, {IP_OPTIONS});
    refuse_options(IPPROTO_IPV6, {IPV6_RTHDR, IPV6_2292PKTOPTIONS});
    // It puts the connection off until the first send, when the port may have become the host's.
    rule(SCMP_ACT_ERRNO(EOPNOTSUPP), {"setsockopt"}, {equals(1, IPPROTO_TCP), equals(2, TCP_FASTOPEN_CONNECT)});
    // The kernel announces a group to the network, and its address could spell anything.
    refuse_options(IPPROTO_IP,
                   {IP_ADD_MEMBERSHIP, IP_ADD_SOURCE_MEMBERSHIP, MCAST_JOIN_GROUP, MCAST_JOIN_SOURCE_GROUP});
    refuse_options(IPPROTO_IPV6, {IPV6_JOIN_GROUP, IPV6_JOIN_ANYCAST, MCAST_JOIN_GROUP, MCAST_JOIN_SOURCE_GROUP});
  }

  void limit_processes() {
    if (with(kBroker)) {
      rule(trap(), {"prlimit64", "sched_setaffinity", "sched_setscheduler", "sched_setparam", "sched_setattr"},
           {differs(0, 0)});
      rule(trap(), {"setpriority", "ioprio_set"});
      rule(trap(), {"sched_getaffinity"}, {differs(0, 0)});
      rule(trap(), {"prctl"}, {equals(0, sys::kAskOuterBeneath)});
    } else {
      // A process group reaches past a PID namespace.
      rule(kDeny, {"setpriority"}, {differs(0, 0)});
      rule(kDeny, {"ioprio_set"}, {differs(0, 1)});
    }
    if (with(kTrapSignals)) {
      // The owner of a descriptor is sent its signals.
      rule(kDeny, {"fcntl"}, {equals(1, F_SETOWN_EX)});
      for (const std::uint32_t request : Values{0x8901, 0x8902}) rule(kDeny, {"ioctl"}, {equals(1, request)});
      rule(with(kBroker) ? trap() : kAbsent, {"pidfd_send_signal"});
      if (with(kBroker)) {
        rule(trap(), {"kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"});
        rule(trap(), {"fcntl"}, {equals(1, F_SETOWN)});
      } else {
        rule(kDeny, {"kill"}, {equals(0, 0)});
      }
    }
    if (with(kNoNamespaces)) {
      rule(trap(), {"shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl", "msgget", "msgsnd",
                    "msgrcv", "msgctl"});
      rule(kAbsent, {"mq_open", "mq_unlink"});
    }
  }

  void trap_for_tracer() {
    // Not the signals that a thread raises by a fault of its own, which never arrive during a call.
    for (const std::uint32_t signal : Values{SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM}) {
      rule(trap(), {"rt_sigaction"}, {equals(0, signal), differs(1, 0)});
    }
    for (const std::uint32_t bit : Values{16, 32, 64}) rule(trap(), {"rt_sigaction"}, {has(0, bit), differs(1, 0)});
    for (const std::uint32_t request : Values{PTRACE_TRACEME, PTRACE_ATTACH, PTRACE_SEIZE}) {
      rule(trap(), {"ptrace"}, {equals(0, request)});
    }
    for (const std::uint32_t option : Values{PR_GET_DUMPABLE, PR_SET_DUMPABLE})
      rule(trap(), {"prctl"}, {equals(0, option)});
  }

  void trap_files() {
    for (const std::uint32_t flag : Values{O_WRONLY, O_RDWR, O_CREAT, O_TRUNC}) {
      rule(trap(), {"open"}, {has(1, flag)});
      rule(trap(), {"openat"}, {has(2, flag)});
    }
    rule(trap(), {"openat2"});
    rule(trap(), {"creat", "mkdir", "mkdirat", "mknod", "mknodat", "symlink", "symlinkat", "link", "linkat", "rename",
                  "renameat", "renameat2", "unlink", "unlinkat", "rmdir", "truncate"});
    // The broker must act within a domain that the command enters by itself, and tells that domain by this limit.
    rule(trap(), {"landlock_create_ruleset"}, {equals(2, 0)});
    rule(trap(), {"landlock_restrict_self"});
    rule(trap(), {"setrlimit"}, {equals(0, RLIMIT_LOCKS)});
    rule(trap(), {"prlimit64"}, {equals(1, RLIMIT_LOCKS), differs(2, 0)});
    // A lease would let a command hold up the broker's open.
    rule(SCMP_ACT_ERRNO(EINVAL), {"fcntl"}, {equals(1, F_SETLEASE)});
    // Even behind read-only mounts: a protected file, a hard link and an inherited stream are not behind them.
    rule(trap(), {"chmod", "fchmod", "fchmodat", "setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr",
                  "fremovexattr"});
    for (const std::uint32_t request : {sys::kSetFlags, sys::kSetFsxattr})
      rule(trap(), {"ioctl"}, {equals(1, request)});
    rule(trap(), {"chown", "lchown", "fchown", "fchownat", "utime", "utimes", "futimesat", "utimensat"});
    // These read by a path, and Landlock does not see them.
    if (with(kNoNamespaces))
      rule(trap(),
           {"getxattr", "lgetxattr", "listxattr", "llistxattr", "inotify_init", "inotify_init1", "inotify_add_watch"});
  }

  scmp_filter_ctx context_ = seccomp_init(SCMP_ACT_ALLOW);
  std::uint32_t architecture_;
  unsigned variant_;
};

}  // namespace
}  // namespace beneath

int main(int argc, char** argv) {
  using namespace beneath;
  require(argc == 3 && std::freopen(argv[2], "w", stdout) != nullptr, "the arguments");
  const std::uint32_t architecture = seccomp_arch_resolve_name(argv[1]);
  require(architecture == SCMP_ARCH_X86_64 || architecture == SCMP_ARCH_AARCH64, "an unreviewed architecture");
  // The build machine's own kernel has no say in which actions exist.
  require(seccomp_api_set(6) == 0, "the API level");
  std::vector<std::size_t> starts{0};
  std::puts("constexpr sock_filter kInstructions[] = {");
  for (unsigned variant = 0; variant <= kForSupervisor; ++variant) {
    const std::vector<sock_filter> program = Filter(architecture, variant).program();
    for (const sock_filter& line : program) std::printf("{%u,%u,%u,%uU},\n", line.code, line.jt, line.jf, line.k);
    starts.push_back(starts.back() + program.size());
  }
  std::puts("};\nconstexpr unsigned kProgramStarts[] = {");
  for (const std::size_t start : starts) std::printf("%zu,\n", start);
  std::puts("};");
  return std::fclose(stdout) == 0 ? 0 : 1;
}
