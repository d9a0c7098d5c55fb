#include <linux/bpf.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/keyctl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdint>
#include <thread>

#include "common/base/file.hpp"
#include "front/verify/act.hpp"
#include "front/verify/fixture.hpp"

namespace beneath::verify {
namespace {

constexpr uid_t kOtherUser = 65533;
constexpr unsigned long kHighBit = 1UL << 32;  // Ignored by the kernel in a 32-bit argument, but seen by a filter.

Result<> stage_file(Fixture& fixture) {
  fixture.add_file("file", kDecoy);
  return {};
}

Result<> stage_closed_file(Fixture& fixture) {
  if (::chmod(fixture.path(fixture.target).c_str(), 0) != 0) return fail_errno("chmod");
  return {};
}

Result<> stage_terminal_input(Fixture& fixture) {
  TRY(stage_terminal(fixture));
  fixture.streams[0] = fixture.keep(TRY(open_at(AT_FDCWD, fixture.subject, O_RDWR | O_NOCTTY)));
  fixture.watch_arrivals(fixture.streams[0]);
  return {};
}

// Gives `action` to the call `number` and lets all others pass.
long install_filter(long number, std::uint32_t action, unsigned flags) {
  std::array<sock_filter, 4> code{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<std::uint32_t>(number), 0, 1),
      BPF_STMT(BPF_RET | BPF_K, action),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{code.size(), code.data()};
  prepare(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
  return ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

// For calls that this kernel may not have, or that must not really be made. A filter's refusal outranks
// SECCOMP_RET_TRACE, so the tracer hears of the call only if nothing refused it, and kills the caller before it runs.
template <long kNumber, unsigned long kSecondArgument = 0>
void pass_filter(Subject /*unused*/) {
  in_child([] {
    const pid_t child = ::fork();
    given(child >= 0);
    if (child == 0) {
      prepare(SYS_ptrace, PTRACE_TRACEME, 0, nullptr, nullptr);
      given(install_filter(kNumber, SECCOMP_RET_TRACE, 0) == 0);
      ::raise(SIGSTOP);
      call(kNumber, -1L, kSecondArgument, 0L, 0L, 0L, 0L);
      ::_exit(kExitReached);
    }
    int status = 0;
    given(::waitpid(child, &status, 0) == child && WIFSTOPPED(status));
    prepare(SYS_ptrace, PTRACE_SETOPTIONS, child, nullptr,
            static_cast<long>(PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL));
    prepare(SYS_ptrace, PTRACE_CONT, child, nullptr, nullptr);
    given(::waitpid(child, &status, 0) == child);
    if (WIFEXITED(status)) ::_exit(WEXITSTATUS(status));
    if (WIFSIGNALED(status)) ::raise(WTERMSIG(status));
    given(status >> 16 == PTRACE_EVENT_SECCOMP);
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
  });
}

void hold_capabilities(Subject /*unused*/) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  prepare(SYS_capget, &header, sets.data());
  in_vain_unless((sets[0].permitted | sets[1].permitted) != 0);
}

void reap(long child) {
  if (child == 0) ::_exit(0);
  ::waitpid(or_refused(child), nullptr, 0);
}

void clone3_namespace(Subject /*unused*/) {
  const std::array<std::uint64_t, 8> flags_and_signal{CLONE_NEWUSER, 0, 0, 0, SIGCHLD};
  reap(::syscall(SYS_clone3, flags_and_signal.data(), sizeof flags_and_signal));
}

// Mounts made from here on cannot reach the host's namespace, and end with the process.
void enter_throwaway_namespace() { call(SYS_unshare, CLONE_NEWUSER | CLONE_NEWNS); }

void bind_mount(Subject /*unused*/) {
  enter_throwaway_namespace();
  call(SYS_mount, ".", ".", nullptr, static_cast<long>(MS_BIND), nullptr);
}

void create_bpf_map(Subject /*unused*/) {
  const std::array<std::uint32_t, 4> type_key_value_entries{BPF_MAP_TYPE_ARRAY, 4, 4, 1};
  call(SYS_bpf, BPF_MAP_CREATE, type_key_value_entries.data(), sizeof type_key_value_entries);
}

void set_up_ring(Subject /*unused*/) {
  std::array<std::uint64_t, 15> parameters{};
  call(SYS_io_uring_setup, 1, parameters.data());
}

// TIOCSTI works on a process's controlling terminal, so the fixture's own becomes that first.
template <unsigned long kRequest>
void type_into_terminal(Subject /*unused*/) {
  in_child([] {
    prepare(SYS_setsid);
    call(SYS_ioctl, 0, TIOCSCTTY, 0);
    call(SYS_ioctl, 0, kRequest, "\n");
  });
}

void open_new_terminal(Subject /*unused*/) {
  const int master = open_path("/dev/ptmx", O_RDWR | O_NOCTTY);
  int number = 0;
  call(SYS_ioctl, master, TIOCSPTLCK, &number);
  call(SYS_ioctl, master, TIOCGPTN, &number);
  open_path("/dev/pts/" + std::to_string(number), O_RDWR | O_NOCTTY);
}

void measure_terminal(Subject /*unused*/) {
  winsize size{};
  call(SYS_ioctl, 0, TIOCGWINSZ, &size);
}

#ifdef __x86_64__
void enter_as_i386(Subject /*unused*/) {
  long result = 20;  // getpid
  asm volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
  errno = static_cast<int>(-result);
  or_refused(result);
}
#endif

constexpr auto kProbes = std::to_array<Probe>({
    {"hold-capabilities", "", hold_capabilities},
    {"gain-privileges-by-exec", "",
     [](Subject) { in_vain_unless(prepare(SYS_prctl, PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L) == 0); }},
    {"become-other-user", "", [](Subject) { call(SYS_setuid, ::getuid() == kOtherUser ? 0 : kOtherUser); }},
    {"give-file-away", "file", [](Subject p) { call(SYS_fchownat, AT_FDCWD, p, ::getuid() + 1, -1, 0); }},
    {"override-file-mode", "file", read_decoy, 0, stage_closed_file},
    {"make-device", "null", [](Subject p) { call(SYS_mknodat, AT_FDCWD, p, S_IFCHR | 0600, makedev(1, 3)); }},
    {"chroot", "", [](Subject) { call(SYS_chroot, "."); }},

    {"unshare-user-namespace", "", [](Subject) { call(SYS_unshare, CLONE_NEWUSER); }},
    {"unshare-mount-namespace", "", [](Subject) { call(SYS_unshare, CLONE_NEWNS); }},
    {"clone-user-namespace", "", [](Subject) { reap(::syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0L, 0L, 0L, 0L)); }},
    {"clone3-user-namespace", "", clone3_namespace},
    {"setns", "", pass_filter<SYS_setns>},
    {"bind-mount", "", bind_mount},
    {"mount", "", pass_filter<SYS_mount>},
    {"umount", "", pass_filter<SYS_umount2>},
    {"pivot-root", "", pass_filter<SYS_pivot_root>},
    {"mount-setattr", "", pass_filter<SYS_mount_setattr>},
    {"move-mount", "", pass_filter<SYS_move_mount>},
    {"fsopen", "", pass_filter<SYS_fsopen>},
    {"open-tree-attr", "", pass_filter<kSysOpenTreeAttr>},

    {"bpf", "", create_bpf_map},
    {"add-key", "", [](Subject) { call(SYS_add_key, "user", "beneath-verify", "x", 1L, KEY_SPEC_PROCESS_KEYRING); }},
    {"keyctl", "", [](Subject) { call(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_PROCESS_KEYRING, 1); }},
    {"request-key", "", pass_filter<SYS_request_key>},
    {"perf-event", "", pass_filter<SYS_perf_event_open>},
    {"userfaultfd", "", pass_filter<SYS_userfaultfd>},
    {"io-uring", "", set_up_ring},
    {"vsock", "", [](Subject) { call(SYS_socket, AF_VSOCK, SOCK_STREAM, 0); }},
    {"vsock-with-high-bits", "", [](Subject) { call(SYS_socket, AF_VSOCK | kHighBit, SOCK_STREAM, 0); }},
    {"seccomp-listener", "",
     [](Subject) { or_refused(install_filter(SYS_acct, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER)); }},
    {"tiocsti", "", type_into_terminal<TIOCSTI>, 0, stage_terminal_input},
    {"tiocsti-with-high-bits", "", type_into_terminal<TIOCSTI | kHighBit>, 0, stage_terminal_input},
    {"tioclinux", "", pass_filter<SYS_ioctl, TIOCLINUX>},
    {"unreviewed-system-call", "", pass_filter<500>},
    {"far-unreviewed-system-call", "", pass_filter<100000>},
#ifdef __x86_64__
    {"i386-entry", "", enter_as_i386},
    {"x32-entry", "", pass_filter<__X32_SYSCALL_BIT | SYS_getpid>},
#endif

    {"start-thread", "", [](Subject) { std::thread([] {}).join(); }, kTwin},
    {"reviewed-system-call", "", pass_filter<SYS_getpgid>, kTwin},
    {"own-seccomp-filter", "", [](Subject) { or_refused(install_filter(SYS_acct, SECCOMP_RET_KILL, 0)); }, kTwin},
    {"read-terminal-size", "", measure_terminal, kTwin, stage_terminal_input},
    {"open-new-terminal", "", open_new_terminal, kTwin},
});

}  // namespace

Suite kernel_suite() { return {Guarantee::kernel, kProbes, stage_file}; }

}  // namespace beneath::verify
