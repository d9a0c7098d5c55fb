#include "tests/support/process.hpp"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <stdexcept>
#include <thread>

#include "common/base/file.hpp"
#include "common/kernel/shared_child.hpp"

namespace beneath::test {
namespace {

std::array<Fd, 2> make_pipe(std::optional<uid_t> owner) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("pipe");
  // Only its owner can open a pipe again as /dev/stdout.
  if (owner && ::fchown(ends[0], *owner, *owner) != 0) throw std::runtime_error("fchown");
  return {Fd(ends[0]), Fd(ends[1])};
}

void drain(Fd& from, std::string& into) {
  std::array<char, 65536> chunk;
  const ssize_t count = ::read(from.get(), chunk.data(), chunk.size());
  if (count <= 0) return from.reset();
  into.append(chunk.data(), static_cast<std::size_t>(count));
}

}  // namespace

Process::Process(const Launch& launch) {
  std::signal(SIGPIPE, SIG_IGN);
  auto in = make_pipe(launch.user);
  auto out = make_pipe(launch.user);
  auto err = make_pipe(launch.user);
  const auto argv = exec_list(launch.argv);
  auto env = exec_list(launch.env);
  pid_ = ::fork();
  if (pid_ < 0) throw std::runtime_error("fork");
  if (pid_ == 0) {
    for (const int number : {SIGPIPE, SIGINT, SIGQUIT, SIGHUP}) std::signal(number, SIG_DFL);
    ::dup2(in[0].get(), 0);
    ::dup2(out[1].get(), 1);
    ::dup2(err[1].get(), 2);
    if (launch.before_exec) launch.before_exec();
    ::setpgid(0, 0);
    const auto user = launch.user;
    if (user && (::setgroups(0, nullptr) != 0 || ::setgid(*user) != 0 || ::setuid(*user) != 0)) ::_exit(98);
    if (::chdir(launch.directory.c_str()) != 0) ::_exit(98);
    environ = env.data();
    ::execvp(argv[0], argv.data());
    ::_exit(97);
  }
  in_ = std::move(in[1]);
  out_ = std::move(out[0]);
  err_ = std::move(err[0]);
}

Process::~Process() {
  if (pid_ <= 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void Process::write(const std::string& input) const { must(write_all(in_.get(), input)); }

std::string Process::read_line() {
  while (pending_.find('\n') == std::string::npos) {
    pollfd ready{out_.get(), POLLIN, 0};
    if (!out_) throw std::runtime_error("the output ended; standard error: " + finish().err);
    if (::poll(&ready, 1, 60'000) == 0) throw std::runtime_error("no line came; so far: " + pending_);
    drain(out_, pending_);
  }
  std::string line = pending_.substr(0, pending_.find('\n'));
  pending_.erase(0, line.size() + 1);
  return line;
}

Finished Process::finish(const std::string& input, std::chrono::seconds limit) {
  Finished finished{0, std::move(pending_), ""};
  const auto deadline = std::chrono::steady_clock::now() + limit;
  std::string_view unsent = input;
  ::fcntl(in_.get(), F_SETFL, O_NONBLOCK);
  while (out_ || err_) {
    if (unsent.empty()) in_.reset();
    if (std::chrono::steady_clock::now() > deadline)
      throw std::runtime_error("timed out: " + finished.out + finished.err);
    std::array<pollfd, 3> ready{{{in_.get(), POLLOUT, 0}, {out_.get(), POLLIN, 0}, {err_.get(), POLLIN, 0}}};
    ::poll(ready.data(), ready.size(), 1000);
    if (ready[0].revents != 0) {
      const ssize_t count = ::write(in_.get(), unsent.data(), unsent.size());
      unsent.remove_prefix(count < 0 ? unsent.size() : static_cast<std::size_t>(count));
    }
    if (ready[1].revents != 0) drain(out_, finished.out);
    if (ready[2].revents != 0) drain(err_, finished.err);
  }
  in_.reset();
  int status = 0;
  ::waitpid(std::exchange(pid_, 0), &status, 0);
  finished.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return finished;
}

bool eventually(const std::function<bool()>& condition, std::chrono::seconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace beneath::test
