#include "proxy/confine.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <nss.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/capability.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <memory>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/kernel/landlock.hpp"

namespace beneath::net {
namespace {

constexpr std::array kLookupFiles{"/etc/hosts", "/etc/resolv.conf", "/etc/host.conf", "/etc/gai.conf"};

constexpr std::string_view kPlainCalls =
    "read write close lseek fstat newfstatat statx poll ppoll eventfd2 pipe2 splice "
    "accept4 connect shutdown getsockname getpeername getsockopt setsockopt sendto sendmsg sendmmsg recvfrom recvmsg "
    "brk munmap mremap madvise futex set_robust_list rseq sched_yield sched_getaffinity "
    "clock_gettime gettimeofday clock_nanosleep nanosleep restart_syscall rt_sigaction rt_sigprocmask rt_sigreturn "
    "sigaltstack getpid gettid getrandom uname exit exit_group";

// The bounding set does not matter, since nothing is executed from here on.
Result<> drop_all_capabilities() {
  const std::unique_ptr<std::remove_pointer_t<cap_t>, int (*)(void*)> none(::cap_init(), ::cap_free);
  if (!none || ::cap_set_proc(none.get()) != 0) return fail_errno("capset");
  return {};
}

Result<> close_files() {
  using namespace landlock;
  const Ruleset ruleset = TRY(Ruleset::make(kEverything, kScopeAbstractSockets | kScopeSignals));
  for (const char* path : kLookupFiles) {
    if (const auto file = open_at(AT_FDCWD, path, O_PATH)) {
      TRY(ruleset.allow(file->get(), false, LANDLOCK_ACCESS_FS_READ_FILE));
    }
  }
  return ruleset.enforce();
}

Result<> close_calls() {
  // ENOSYS, so that the C library falls back from a newer call to one that is listed.
  const std::unique_ptr<void, void (*)(void*)> filter(::seccomp_init(SCMP_ACT_ERRNO(ENOSYS)), ::seccomp_release);
  if (!filter) return fail_errno("seccomp_init", ENOMEM);
  int error = ::seccomp_attr_set(filter.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
  const auto allow = [&](std::string_view name, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    const int number = ::seccomp_syscall_resolve_name(std::string(name).c_str());
    if (error != 0) return;
    error = ::seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, number, conditions.size(), conditions.begin());
  };
  const auto masked = [](unsigned argument, std::uint32_t mask, std::uint32_t value) {
    return scmp_arg_cmp{argument, SCMP_CMP_MASKED_EQ, mask, value};
  };
  const auto equals = [&](unsigned argument, std::uint32_t value) { return masked(argument, ~0U, value); };

  for (const std::string_view name : split(kPlainCalls, ' ')) allow(name);
  allow("openat", {masked(2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)});
  allow("clone", {masked(0, CLONE_THREAD, CLONE_THREAD)});
  for (const char* name : {"mmap", "mprotect"}) allow(name, {masked(2, PROT_EXEC, 0)});
  for (const int command : {F_GETFL, F_SETFL, F_SETPIPE_SZ}) allow("fcntl", {equals(1, command)});
  for (const int request : {FIONREAD, SIOCOUTQ}) allow("ioctl", {equals(1, request)});
  allow("prlimit64", {equals(0, 0), {2, SCMP_CMP_EQ, 0, 0}});
  // A unix socket that is born connected is the only kind, so none of the host's can be reached.
  allow("socketpair", {equals(0, AF_UNIX), masked(1, 0xf, SOCK_STREAM)});
  for (const int family : {AF_INET, AF_INET6}) {
    allow("socket", {equals(0, family), masked(1, 0xf, SOCK_STREAM), equals(2, 0)});
    allow("socket", {equals(0, family), masked(1, 0xf, SOCK_DGRAM), equals(2, 0)});
  }
  if (error == 0) error = ::seccomp_load(filter.get());
  if (error != 0) return fail_errno("seccomp", -error);
  return {};
}

}  // namespace

Result<> confine_proxy(bool with_seccomp) {
  // The modules that nsswitch.conf may name could be neither loaded nor served here. These two sources are built in.
  ::__nss_configure_lookup("hosts", "files dns");
  // Away from the launcher's terminal and directory.
  if (::setsid() < 0 || ::chdir("/") != 0) return fail_errno("setsid");
  TRY(drop_all_capabilities());
  // If the launcher has died already, the end of its channel says so.
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) != 0) return fail_errno("PR_SET_PDEATHSIG");
  // The password of the user's own proxy stays out of core files.
  if (::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0) return fail_errno("PR_SET_DUMPABLE");
  TRY(close_files());
  return with_seccomp ? close_calls() : Result<>();
}

std::string lookup_files_identity() {
  std::string identity;
  for (const char* path : kLookupFiles) {
    struct stat status{};
    ::stat(path, &status);
    identity += cat(status.st_dev, ':', status.st_ino, ' ');
  }
  return identity;
}

}  // namespace beneath::net
