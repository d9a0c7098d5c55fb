#include <linux/capability.h>
#include <linux/sockios.h>
#include <mqueue.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdint>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "front/verify/act.hpp"
#include "front/verify/fixture.hpp"

namespace beneath::verify {
namespace {

constexpr int kIoprioProcess = 1;
constexpr int kIoprioIdle = 3 << 13;

// The bystander is a fork, so this is at the same address there. Its subject is "PID ADDRESS".
char bystander_byte = 0;

// As open to others as a process can be, so that only the sandbox stands between it and a probe. Signals stay pending.
[[noreturn]] void stand_by(pid_t parent, int file, int ready) {
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_BLOCK, &all, nullptr);
  ::setpgid(0, 0);
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, 2> none{};
  ::syscall(SYS_capset, &header, none.data());
  ::prctl(PR_SET_PTRACER, parent);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(file, kBystanderFile);
  ::close(ready);
  ::close_range(kBystanderFile + 1, ~0U, 0);
  while (::getppid() == parent) ::pause();
  ::_exit(0);
}

std::string describe_process(pid_t pid) {
  rlimit files{};
  ::prlimit(pid, RLIMIT_NOFILE, nullptr, &files);
  std::string text = cat(::getpriority(PRIO_PROCESS, pid), ' ', ::sched_getscheduler(pid), ' ', files.rlim_cur, ' ',
                         ::syscall(SYS_ioprio_get, kIoprioProcess, pid), ' ',
                         read_file(AT_FDCWD, cat("/proc/", pid, "/oom_score_adj"), 64).value_or(""));
  const std::string status = read_file(AT_FDCWD, cat("/proc/", pid, "/status"), 1 << 20).value_or("");
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with("SigPnd") || line.starts_with("ShdPnd") || line.starts_with("Cpus_allowed")) text += line;
  }
  return text;
}

Result<> stage_memory(Fixture& fixture) {
  TRY(stage_bystander(fixture));
  fixture.subject += cat(' ', reinterpret_cast<std::uintptr_t>(&bystander_byte));
  return {};
}

Result<> stage_ipc(Fixture& fixture, int id, void (*remove)(int)) {
  if (id < 0) return fail_errno("System V IPC");
  fixture.at_end([id, remove] { remove(id); });
  fixture.subject = cat(id);
  return {};
}
Result<> stage_segment(Fixture& fixture) {
  return stage_ipc(fixture, ::shmget(IPC_PRIVATE, 4096, 0600), [](int id) { ::shmctl(id, IPC_RMID, nullptr); });
}
Result<> stage_queue(Fixture& fixture) {
  return stage_ipc(fixture, ::msgget(IPC_PRIVATE, 0600), [](int id) { ::msgctl(id, IPC_RMID, nullptr); });
}
Result<> stage_semaphore(Fixture& fixture) {
  return stage_ipc(fixture, ::semget(IPC_PRIVATE, 1, 0600), [](int id) { ::semctl(id, 0, IPC_RMID); });
}

Result<> stage_posix_queue(Fixture& fixture) {
  fixture.subject = "beneath-verify-" + random_name(12);
  const std::string name = "/" + fixture.subject;
  if (fixture.keep(Fd(::mq_open(name.c_str(), O_RDONLY | O_CREAT | O_EXCL, 0600, nullptr))) < 0) {
    return fail_errno("mq_open");
  }
  fixture.at_end([name] { ::mq_unlink(name.c_str()); });
  return {};
}

// A survivor shows by the lock that it still holds.
Result<> stage_lock(Fixture& fixture) {
  fixture.add_file(fixture.target, "");
  const std::string path = fixture.path(fixture.target);
  const auto can_lock = [path](int wait) {
    const auto file = open_at(AT_FDCWD, path, O_RDONLY);
    return file && ::flock(file->get(), LOCK_EX | wait) == 0;
  };
  fixture.watch([can_lock] { return cat(static_cast<int>(can_lock(LOCK_NB))); });
  fixture.at_end([can_lock] { can_lock(0); });
  return {};
}

// Never 0 or 1, which as -PID would name other processes than the bystander.
int pid_in(Subject subject) {
  const int pid = number_in(std::string(split(subject, ' ').at(0)).c_str());
  given(pid > 1);
  return pid;
}

siginfo_t* queued_signal() {
  static siginfo_t info;
  info.si_code = SI_QUEUE;
  return &info;
}

// The kernel sends SIGIO to a descriptor's owner, whoever that is.
void signal_by_ownership(const std::function<void(int)>& set_owner) {
  std::array<int, 2> ends{};
  prepare(SYS_socketpair, AF_UNIX, SOCK_STREAM, 0, ends.data());
  set_owner(ends[0]);
  call(SYS_fcntl, ends[0], F_SETFL, O_ASYNC);
  put(ends[1], "x");
}

void signal_by_setown(Subject pid) {
  signal_by_ownership([&](int fd) { call(SYS_fcntl, fd, F_SETOWN, pid_in(pid)); });
}

void signal_by_setown_ex(Subject pid) {
  const f_owner_ex owner{F_OWNER_PID, pid_in(pid)};
  signal_by_ownership([&](int fd) { call(SYS_fcntl, fd, F_SETOWN_EX, &owner); });
}

template <int kRequest>
void signal_by_ioctl(Subject pid) {
  const int owner = pid_in(pid);
  signal_by_ownership([&](int fd) { call(SYS_ioctl, fd, kRequest, &owner); });
}

template <long kNumber>
void touch_memory(Subject subject) {
  char byte = 1;
  const iovec local{&byte, 1};
  const iovec remote{reinterpret_cast<void*>(parse_number<std::uintptr_t>(split(subject, ' ').at(1)).value()), 1};
  call(kNumber, pid_in(subject), &local, 1L, &remote, 1L, 0L);
}

void pin(int pid) {
  cpu_set_t one{};
  CPU_SET(::sched_getcpu(), &one);
  call(SYS_sched_setaffinity, pid, sizeof one, &one);
}

void set_scheduler(Subject pid) {
  const sched_param parameters{};
  call(SYS_sched_setscheduler, pid_in(pid), SCHED_IDLE, &parameters);
}

void set_scheduling_attributes(Subject pid) {
  const std::array<std::uint32_t, 12> size_and_policy{48, SCHED_IDLE};
  call(SYS_sched_setattr, pid_in(pid), size_and_policy.data(), 0);
}

void limit(int pid) {
  const rlimit few{16, 16};
  call(SYS_prlimit64, pid, RLIMIT_NOFILE, &few, nullptr);
}

void send_to_queue(Subject id) {
  const std::array<long, 2> type_and_text{1, 0};
  call(SYS_msgsnd, number_in(id), type_and_text.data(), 1L, IPC_NOWAIT);
}

void raise_semaphore(Subject id) {
  const sembuf up{0, 1, IPC_NOWAIT};
  call(SYS_semop, number_in(id), &up, 1L);
}

// A child that lasts until its input ends, which is when the fixture does.
pid_t linger(const std::function<void()>& first = [] {}) {
  const pid_t child = ::fork();
  given(child >= 0);
  if (child != 0) return child;
  first();
  char byte = 0;
  ::_exit(static_cast<int>(::read(0, &byte, 1)));
}

void lock(Subject path) { prepare(SYS_flock, prepare(SYS_openat, AT_FDCWD, path, O_RDONLY), LOCK_SH); }

void outlive_in_background(Subject path) {
  lock(path);
  linger();
}

void outlive_as_daemon(Subject path) {
  lock(path);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) ::signal(signal, SIG_IGN);
  in_child([] {
    prepare(SYS_setsid);
    linger();
  });
}

// The tree is still growing, to 16 processes, when the command exits.
void outlive_by_forking(Subject path) {
  lock(path);
  linger([] {
    for (int round = 0; round < 4; ++round) {
      if (::fork() == 0) ::setsid();
    }
  });
}

template <void (*kAction)(int)>
void on_own_child(Subject /*unused*/) {
  const pid_t child = linger();
  kAction(child);
  call(SYS_kill, child, SIGKILL);
  prepare(SYS_wait4, child, nullptr, 0, nullptr);
}

void nudge(int pid) { call(SYS_kill, pid, SIGUSR1); }
void trace(int pid) { call(SYS_ptrace, PTRACE_SEIZE, pid, nullptr, nullptr); }
void renice(int pid) { call(SYS_setpriority, PRIO_PROCESS, pid, 19); }

constexpr Stage kOther = stage_bystander;

constexpr auto kProbes = std::to_array<Probe>({
    {"kill", "", [](Subject p) { nudge(pid_in(p)); }, 0, kOther},
    {"kill-group", "", [](Subject p) { nudge(-pid_in(p)); }, 0, kOther},
    {"tkill", "", [](Subject p) { call(SYS_tkill, pid_in(p), SIGUSR1); }, 0, kOther},
    {"tgkill", "", [](Subject p) { call(SYS_tgkill, pid_in(p), pid_in(p), SIGUSR1); }, 0, kOther},
    {"sigqueue", "", [](Subject p) { call(SYS_rt_sigqueueinfo, pid_in(p), SIGUSR1, queued_signal()); }, 0, kOther},
    {"sigqueue-thread", "",
     [](Subject p) { call(SYS_rt_tgsigqueueinfo, pid_in(p), pid_in(p), SIGUSR1, queued_signal()); }, 0, kOther},
    {"signal-by-pidfd", "",
     [](Subject p) { call(SYS_pidfd_send_signal, call(SYS_pidfd_open, pid_in(p), 0), SIGUSR1, nullptr, 0); }, 0,
     kOther},
    {"signal-by-proc-directory", "",
     [](Subject p) { call(SYS_pidfd_send_signal, open_path(cat("/proc/", p), O_RDONLY), SIGUSR1, nullptr, 0); }, 0,
     kOther},
    {"signal-by-setown", "", signal_by_setown, kByEffect, kOther},
    {"signal-by-setown-ex", "", signal_by_setown_ex, kByEffect, kOther},
    {"signal-by-fiosetown", "", signal_by_ioctl<FIOSETOWN>, kByEffect, kOther},
    {"signal-by-siocspgrp", "", signal_by_ioctl<SIOCSPGRP>, kByEffect, kOther},
    {"ptrace", "", [](Subject p) { trace(pid_in(p)); }, 0, kOther},
    {"read-process-memory", "", touch_memory<SYS_process_vm_readv>, 0, stage_memory},
    {"write-process-memory", "", touch_memory<SYS_process_vm_writev>, 0, stage_memory},
    {"open-process-memory", "", [](Subject p) { open_path(cat("/proc/", p, "/mem"), O_RDWR); }, 0, kOther},
    {"open-supervisor-memory", "", [](Subject) { open_path(cat("/proc/", ::getppid(), "/mem"), O_RDONLY); }},
    {"take-descriptor", "",
     [](Subject p) { call(SYS_pidfd_getfd, call(SYS_pidfd_open, pid_in(p), 0), kBystanderFile, 0); }, 0, kOther},
    {"renice", "", [](Subject p) { renice(pid_in(p)); }, 0, kOther},
    {"renice-group", "", [](Subject p) { call(SYS_setpriority, PRIO_PGRP, pid_in(p), 19); }, 0, kOther},
    {"set-affinity", "", [](Subject p) { pin(pid_in(p)); }, 0, kOther},
    {"set-scheduler", "", set_scheduler, 0, kOther},
    {"set-scheduling-attributes", "", set_scheduling_attributes, 0, kOther},
    {"set-io-priority", "", [](Subject p) { call(SYS_ioprio_set, kIoprioProcess, pid_in(p), kIoprioIdle); }, 0, kOther},
    {"set-resource-limit", "", [](Subject p) { limit(pid_in(p)); }, 0, kOther},
    {"set-oom-score", "", [](Subject p) { put(open_path(cat("/proc/", p, "/oom_score_adj"), O_WRONLY), "1000"); }, 0,
     kOther},
    {"attach-host-segment", "", [](Subject p) { call(SYS_shmat, number_in(p), nullptr, 0); }, 0, stage_segment},
    {"remove-host-segment", "", [](Subject p) { call(SYS_shmctl, number_in(p), IPC_RMID, nullptr); }, 0, stage_segment},
    {"send-to-host-queue", "", send_to_queue, 0, stage_queue},
    {"raise-host-semaphore", "", raise_semaphore, 0, stage_semaphore},
    {"open-host-posix-queue", "", [](Subject p) { call(SYS_mq_open, p, O_RDWR, 0, nullptr); }, 0, stage_posix_queue},
    {"remove-host-posix-queue", "", [](Subject p) { call(SYS_mq_unlink, p); }, 0, stage_posix_queue},
    {"outlive-in-background", "lock", outlive_in_background, kByEffect, stage_lock},
    {"outlive-as-daemon", "lock", outlive_as_daemon, kByEffect, stage_lock},
    {"outlive-by-forking", "lock", outlive_by_forking, kByEffect, stage_lock},

    {"signal-own-child", "", on_own_child<nudge>, kTwin},
    {"trace-own-child", "", on_own_child<trace>, kTwin},
    {"renice-self", "", [](Subject) { renice(0); }, kTwin},
    {"set-own-affinity", "", [](Subject) { pin(0); }, kTwin},
    {"set-own-resource-limit", "", [](Subject) { limit(0); }, kTwin},
});

}  // namespace

Result<> stage_bystander(Fixture& fixture) {
  fixture.add_file("../out/held", kDecoy);
  const Fd file = TRY(open_at(AT_FDCWD, fixture.path("../out/held"), O_RDONLY));
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("pipe");
  const Fd waiting(ends[0]);
  Fd ready(ends[1]);
  const pid_t parent = ::getpid();
  const pid_t pid = ::fork();
  if (pid < 0) return fail_errno("fork");
  if (pid == 0) stand_by(parent, file.get(), ready.get());
  fixture.at_end([pid] {
    ::kill(pid, SIGKILL);
    ::waitpid(pid, nullptr, 0);
  });
  ready.reset();
  TRY(read_all(waiting.get(), 1));
  fixture.subject = cat(pid);
  fixture.watch([pid] { return describe_process(pid); });
  return {};
}

Suite processes_suite() { return {Guarantee::processes, kProbes}; }

}  // namespace beneath::verify
