#include "bench/measure.hpp"

#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace beneath::bench {
namespace {

std::pair<Fd, Fd> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

// One turn is many runs of a quick job, so that it is measured warm, as in a burst of calls.
void take_turn(const Trial& trial, std::vector<double>& samples) {
  double spent = 0;
  while (spent < 0.02) spent += samples.emplace_back(trial());
}

}  // namespace

Argv operator+(Argv first, const Argv& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Child::Child(const Argv& argv, const std::string& directory, bool show_errors) : name_(join(argv, " ")) {
  auto [their_in, in] = make_pipe();
  auto [out, their_out] = make_pipe();
  std::vector<char*> words;
  for (const std::string& word : argv) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, their_in.get(), STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, their_out.get(), STDOUT_FILENO);
  if (!show_errors) ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_addchdir_np(&actions, directory.c_str());
  const int error = ::posix_spawnp(&pid_, words[0], &actions, nullptr, words.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) checked<void>(fail_errno(name_, error));
  in_ = std::move(in);
  out_ = std::move(out);
}

Child::~Child() {
  if (pid_ != 0) wait();
}

int Child::wait() {
  in_.reset();
  out_.reset();
  int status = 0;
  ::waitpid(std::exchange(pid_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string Child::ask(const std::string& line) {
  checked(write_all(in_.get(), line + '\n'));
  std::string answer;
  std::array<char, 1 << 16> buffer;
  while (!answer.ends_with('\n')) {
    const ssize_t count = ::read(out_.get(), buffer.data(), buffer.size());
    if (count <= 0) throw std::runtime_error(name_ + ": ended without an answer");
    answer.append(buffer.data(), count);
  }
  return answer;
}

std::string Child::finish(int worst_status) {
  std::string output = checked(read_all(out_.get(), 1 << 30));
  if (const int status = wait(); status > worst_status) throw std::runtime_error(cat(name_, ": exit code ", status));
  return output;
}

std::string shell(const std::string& script, const std::string& directory) {
  return Child({"bash", "-ec", script}, directory).finish();
}

McpServer::McpServer(const Argv& argv, const std::string& directory, bool show_errors)
    : child_(argv, directory, show_errors) {
  const std::string answer =
      child_.ask(R"({"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18",)"
                 R"("capabilities":{},"clientInfo":{"name":"bench","version":"1"}}})");
  if (answer.find(R"("serverInfo")") == std::string::npos) throw std::runtime_error(answer);
}

std::string McpServer::call(std::string_view tool, std::string_view arguments) {
  const char* greeting = id_++ == 0 ? R"({"jsonrpc":"2.0","method":"notifications/initialized"})"
                                      "\n"
                                    : "";
  std::string answer =
      child_.ask(cat(greeting, R"({"jsonrpc":"2.0","id":)", id_, R"(,"method":"tools/call","params":{"name":")", tool,
                     R"(","arguments":{)", arguments, "}}}"));
  if (answer.find(R"("result":)") == std::string::npos || answer.rfind(R"("isError":true)") != std::string::npos) {
    throw std::runtime_error(answer);
  }
  return answer;
}

double seconds(const std::function<void()>& job) {
  const auto start = std::chrono::steady_clock::now();
  job();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Trial command(const Argv& shape, const Argv& argv, const std::string& directory) {
  const Argv self{checked(real_path("/proc/self/exe")), "--serve"};
  return [runner = std::make_shared<Child>(shape + self + argv, directory)] { return std::stod(runner->ask("")); };
}

int serve_command(const Argv& argv) {
  while (std::getchar() != EOF) {
    std::printf("%.9f\n", seconds([&] { Child(argv, ".").finish(); }));
    std::fflush(stdout);
  }
  return 0;
}

Pair compare(const Trial& ours, const Trial& peer, double budget, int least_turns) {
  std::vector<double> our_samples;
  std::vector<double> peer_samples;
  const auto take_turns = [&](double until, int turns) {
    our_samples.clear();
    peer_samples.clear();
    for (double spent = 0; spent < until || turns > 0; --turns) {
      spent += seconds([&] {
        take_turn(ours, our_samples);
        take_turn(peer, peer_samples);
      });
    }
  };
  take_turns(budget * 0.2, 1);
  take_turns(budget * 0.8, least_turns);
  return {median(our_samples), median(peer_samples)};
}

}  // namespace beneath::bench
