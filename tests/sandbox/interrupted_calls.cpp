// interrupted-calls all|umask|waits COUNT: makes calls while signals arrive for handlers that lack SA_RESTART.

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/openat2.h>
#include <netinet/in.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string_view>
#include <thread>

#include "common/base/fd.hpp"

namespace {

using beneath::Fd;

std::atomic<long> alarms;
std::atomic<long> children;
long calls = 0;

void require(bool holds, const char* what) {
  if (holds) return;
  std::perror(what);
  std::_Exit(1);
}

int succeeds(long result, const char* what) {
  ++calls;
  require(result >= 0, what);
  return static_cast<int>(result);
}
#define MUST(call) succeeds(call, #call)

void handle(int signal, int flags = 0) {
  struct sigaction action{};
  action.sa_flags = flags;
  action.sa_handler = [](int number) {
    const int saved = errno;
    ++(number == SIGCHLD ? children : alarms);
    while (number == SIGCHLD && ::waitpid(-1, nullptr, WNOHANG) > 0) continue;
    errno = saved;
  };
  MUST(::sigaction(signal, &action, nullptr));
}

void set_timer(suseconds_t first, suseconds_t interval) {
  const itimerval timer{{0, interval}, {0, first}};
  require(::setitimer(ITIMER_REAL, &timer, nullptr) == 0, "setitimer");
}

template <class Address>
const sockaddr* any(const Address& address) {
  return reinterpret_cast<const sockaddr*>(&address);
}

void change_attributes() {
  // Before Linux 6.6, tmpfs has none.
  if (::getxattr("d/a", "user.x", nullptr, 0) < 0 && errno == EOPNOTSUPP) return;
  MUST(::setxattr("d/a", "user.x", "1", 1, XATTR_CREATE));
  MUST(::getxattr("d/a", "user.x", nullptr, 0));
  MUST(::listxattr("d/a", nullptr, 0));
  MUST(::removexattr("d/a", "user.x"));
}

// Each of these fails, or leaves another state, if a call before it took effect twice or not at all.
void change_files() {
  MUST(::mkdir("d", 0700));
  const Fd file(MUST(::open("d/a", O_WRONLY | O_CREAT | O_EXCL, 0600)));
  MUST(::link("d/a", "d/b"));
  MUST(::rename("d/b", "d/c"));
  MUST(::symlink("a", "d/b"));
  MUST(::mknod("d/p", S_IFIFO | 0600, 0));
  MUST(::syscall(SYS_renameat2, AT_FDCWD, "d/b", AT_FDCWD, "d/p", RENAME_EXCHANGE));
  MUST(::chmod("d/c", 0640));
  MUST(::fchmod(file.get(), 0660));
  MUST(::chown("d/a", ::getuid(), -1));
  MUST(::truncate("d/a", 5));
  MUST(::utimensat(AT_FDCWD, "d/a", nullptr, 0));
  change_attributes();
  int flags = 0;
  if (::ioctl(file.get(), FS_IOC_GETFLAGS, &flags) == 0) MUST(::ioctl(file.get(), FS_IOC_SETFLAGS, &flags));
  for (const unsigned access : {O_RDONLY, O_WRONLY}) {
    const open_how how{.flags = access};
    require(Fd(MUST(::syscall(SYS_openat2, AT_FDCWD, "d/a", &how, sizeof how))).get() == file.get() + 1, "a leak");
  }
  Fd(MUST(::open("/dev/null", O_WRONLY))).reset();
  struct stat status{};
  require(::stat("d/p", &status) == 0 && status.st_size == 5 && status.st_nlink == 2, "the file");
  for (const char* name : {"d/a", "d/b", "d/c", "d/p"}) MUST(::unlink(name));
  MUST(::rmdir("d"));
}

void use_sockets() {
  const sockaddr_un path{AF_UNIX, "socket"};
  const Fd server(MUST(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0)));
  const Fd client(MUST(::socket(AF_UNIX, SOCK_STREAM, 0)));
  MUST(::bind(server.get(), any(path), sizeof path));
  MUST(::listen(server.get(), 4));
  MUST(::connect(client.get(), any(path), sizeof path));
  require(Fd(::accept(server.get(), nullptr, nullptr)) && ::accept(server.get(), nullptr, nullptr) < 0,
          "one connection");
  MUST(::unlink(path.sun_path));
  std::array<int, 2> pair{};
  MUST(::socketpair(AF_UNIX, SOCK_DGRAM, 0, pair.data()));
  for (const int end : pair) ::close(end);
}

void use_the_rest(int watches) {
  rlimit limit{};
  cpu_set_t processors;
  MUST(::prlimit(::getpid(), RLIMIT_NOFILE, nullptr, &limit));
  MUST(::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, 0)));
  MUST(::sched_getaffinity(::getpid(), sizeof processors, &processors));
  MUST(::sched_setaffinity(::getpid(), sizeof processors, &processors));
  MUST(::kill(::getpid(), 0));
  MUST(::prctl(PR_GET_DUMPABLE));
  handle(SIGUSR1);
  require(::inotify_rm_watch(watches, MUST(::inotify_add_watch(watches, ".", IN_MASK_CREATE | IN_DELETE_SELF))) == 0,
          "watch");
  MUST(::semctl(MUST(::semget(IPC_PRIVATE, 1, 0600)), 0, IPC_RMID));
}

void swap_umasks() {
  ::umask(022);
  require(::umask(077) == 022 && ::umask(022) == 077, "umask");
  calls += 3;
}

void under_signals(long count, const std::function<void()>& round) {
  handle(SIGALRM);
  handle(SIGCHLD);
  set_timer(1000, 1000);
  for (long forked_at = -100; calls < count || alarms == 0 || children == 0; round()) {
    if (calls - forked_at < 100) continue;
    forked_at = calls;
    if (::fork() == 0) ::_exit(::usleep(calls % 1000));
  }
  set_timer(0, 0);
  std::fprintf(stderr, "%ld calls, %ld alarms, %ld SIGCHLD\n", calls, alarms.load(), children.load());
}

// The timer repeats, since its first signal may come before the wait has begun.
void is_interrupted(const char* what, const std::function<long()>& wait) {
  handle(SIGALRM);
  set_timer(30'000, 30'000);
  require(wait() < 0 && errno == EINTR, what);
  set_timer(0, 0);
}

template <class Address>
void interrupt_connect(Address address) {
  const int family = any(address)->sa_family;
  socklen_t size = sizeof address;
  const Fd server(MUST(::socket(family, SOCK_STREAM, 0)));
  MUST(::bind(server.get(), any(address), size));
  MUST(::listen(server.get(), 0));
  MUST(::getsockname(server.get(), const_cast<sockaddr*>(any(address)), &size));
  // This one fills the queue.
  const Fd first(MUST(::socket(family, SOCK_STREAM, 0)));
  MUST(::connect(first.get(), any(address), size));
  ::usleep(20'000);
  const Fd second(MUST(::socket(family, SOCK_STREAM, 0)));
  is_interrupted("connect", [&] { return ::connect(second.get(), any(address), size); });
}

void interrupt_waits() {
  MUST(::mkfifo("fifo", 0600));
  const open_how to_read{};
  is_interrupted("open to write", [] { return ::open("fifo", O_WRONLY); });
  is_interrupted("open to read", [] { return ::open("fifo", O_RDONLY); });
  is_interrupted("openat2", [&] { return ::syscall(SYS_openat2, AT_FDCWD, "fifo", &to_read, sizeof to_read); });
  interrupt_connect(sockaddr_un{AF_UNIX, "socket"});
  interrupt_connect(sockaddr_in{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}});

  // With SA_RESTART the handler runs and the wait goes on, also where other threads could have taken the signal.
  handle(SIGALRM, SA_RESTART);
  alarms = 0;
  std::thread reader([] {
    while (alarms < 3) ::usleep(1000);
    Fd(::open("fifo", O_RDONLY)).reset();
  });
  set_timer(20'000, 20'000);
  MUST(::open("fifo", O_WRONLY));
  reader.join();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string_view what = argv[1];
  const long count = std::strtol(argv[2], nullptr, 10);
  const Fd watches(::inotify_init1(IN_CLOEXEC));
  if (what == "waits") interrupt_waits();
  if (what == "umask") under_signals(count, swap_umasks);
  if (what == "all") {
    under_signals(count, [&] {
      change_files();
      use_sockets();
      use_the_rest(watches.get());
    });
  }
}
