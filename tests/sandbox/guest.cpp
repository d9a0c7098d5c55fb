// guest ACT [ARGUMENT]: what the tests need done in a sandbox and a shell cannot do.

#include <fcntl.h>
#include <sys/msg.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>

#include "common/base/file.hpp"

namespace {

// However a test ends, nothing here lives longer.
constexpr int kLifeSeconds = 60;

volatile std::sig_atomic_t ticks = 0;

void require(bool succeeded, const char* what) {
  if (succeeded) return;
  std::perror(what);
  std::exit(1);
}

void start_timer(suseconds_t microseconds, int flags) {
  struct sigaction action{};
  action.sa_handler = [](int) { ticks = 1; };
  action.sa_flags = flags;
  const itimerval timer{{0, microseconds}, {0, microseconds}};
  require(::sigaction(SIGALRM, &action, nullptr) == 0 && ::setitimer(ITIMER_REAL, &timer, nullptr) == 0, "timer");
}

// 64 processes, each in its own session, that are still forking when the caller goes on.
void storm() {
  if (::fork() != 0) return;
  for (int level = 0; level < 6; ++level) {
    if (::fork() == 0) ::setsid();
  }
  ::sleep(kLifeSeconds);
}

// One process at a time, which never keeps its id for long.
void hop() {
  for (const std::time_t end = std::time(nullptr) + kLifeSeconds; std::time(nullptr) < end && ::fork() == 0;) {
    ::setsid();
    ::usleep(200);
  }
}

void make_ipc_objects() {
  key_t key = 0;
  require(::getrandom(&key, sizeof key, 0) == sizeof key, "getrandom");
  key = (key & 0x3fffffff) | 0x40000000;
  constexpr int kFlags = IPC_CREAT | IPC_EXCL | 0600;
  require(::shmget(key, 4096, kFlags) >= 0 && ::semget(key, 1, kFlags) >= 0 && ::msgget(key, kFlags) >= 0, "ipc");
  std::printf("%d\n", key);
}

// Each call fails if it is made a second time, so EINTR must mean that it had no effect.
void change_names_under_a_timer() {
  for (const int flags : {0, SA_RESTART}) {
    ticks = 0;
    start_timer(200, flags);
    const int next_descriptor = ::dup(0);
    ::close(next_descriptor);
    for (int round = 0; round < 300; ++round) {
      require(TEMP_FAILURE_RETRY(::mkdir("d", 0700)) == 0, "mkdir");
      const mode_t mode = round % 2 == 0 ? 0600 : 0700;
      require(TEMP_FAILURE_RETRY(::open("d/a", O_WRONLY | O_CREAT | O_EXCL, mode)) == next_descriptor, "open");
      ::close(next_descriptor);
      require(TEMP_FAILURE_RETRY(::link("d/a", "d/b")) == 0, "link");
      require(TEMP_FAILURE_RETRY(::rename("d/b", "d/c")) == 0, "rename");
      require(TEMP_FAILURE_RETRY(::symlink("a", "d/b")) == 0, "symlink");
      for (const char* name : {"d/a", "d/b", "d/c"}) require(TEMP_FAILURE_RETRY(::unlink(name)) == 0, "unlink");
      require(TEMP_FAILURE_RETRY(::rmdir("d")) == 0, "rmdir");
    }
    require(ticks != 0, "the timer never fired");
  }
}

void interrupt_open(const char* fifo) {
  start_timer(20'000, 0);
  require(::open(fifo, O_WRONLY) < 0 && errno == EINTR, "an interrupted open");
  start_timer(20'000, SA_RESTART);
  if (::fork() == 0) {
    ::usleep(100'000);
    ::_exit(::open(fifo, O_RDONLY) < 0 ? 1 : 0);
  }
  require(::open(fifo, O_WRONLY) >= 0, "a restarted open");
}

// The broker's own descriptor for a file must be closed before the caller can run it.
void execute_fresh_copies(const char* original) {
  const auto content = beneath::read_file(AT_FDCWD, original, 1 << 24);
  require(content.has_value(), original);
  for (int round = 0; round < 150; ++round) {
    if (round % 3 != 0) ::unlink("fresh");
    const bool at_once = round % 3 != 2;
    const int file = ::open("fresh", O_WRONLY | O_CREAT | O_TRUNC, at_once ? 0700 : 0600);
    require(beneath::write_all(file, *content) && (at_once || ::fchmod(file, 0700) == 0) && ::close(file) == 0,
            "write");
    if (::fork() == 0) require(::execl("./fresh", "true", nullptr) == 0, "exec");
    int status = 0;
    require(::wait(&status) > 0 && status == 0, "the fresh program");
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view act = argc > 1 ? argv[1] : "";
  if (act == "storm") {
    storm();
  } else if (act == "hop") {
    hop();
  } else if (act == "ipc") {
    make_ipc_objects();
  } else if (act == "timer") {
    change_names_under_a_timer();
  } else if (act == "interrupt" && argc == 3) {
    interrupt_open(argv[2]);
  } else if (act == "execute" && argc == 3) {
    execute_fresh_copies(argv[2]);
  } else {
    return 2;
  }
}
