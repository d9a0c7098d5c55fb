#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"

// Anything that goes wrong throws, so that no failure is ever timed as a success.
namespace beneath::bench {

using Argv = std::vector<std::string>;
Argv operator+(Argv first, const Argv& second);

template <class T>
T checked(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return take_value(result);
}

// A process with pipes for its input and output. Dropping it closes them and waits.
class Child {
 public:
  Child(const Argv& argv, const std::string& directory, bool show_errors = true);
  Child(Child&&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  // Sends a line and returns the next that comes back.
  std::string ask(const std::string& line);
  // All its output, once it has exited with at most `worst_status`.
  std::string finish(int worst_status = 0);

 private:
  int wait();

  std::string name_;
  pid_t pid_ = 0;
  Fd in_;
  Fd out_;
};

std::string shell(const std::string& script, const std::string& directory);

// An MCP server that has answered `initialize`.
class McpServer {
 public:
  McpServer(const Argv& argv, const std::string& directory, bool show_errors = true);

  pid_t pid() const { return child_.pid(); }
  // `arguments` is the inside of a JSON object. Returns the response as it came.
  std::string call(std::string_view tool, std::string_view arguments);

 private:
  Child child_;
  int id_ = 0;
};

// Does the job once, and returns the seconds that count.
using Trial = std::function<double()>;

double seconds(const std::function<void()>& job);
inline Trial timed(std::function<void()> job) {
  return [job = std::move(job)] { return seconds(job); };
}
// A whole process, from spawn to exit, on a host of the given shape. The shape's own start-up is left out.
Trial command(const Argv& shape, const Argv& argv, const std::string& directory);
// The far side of command(): runs `argv` once for each line of input.
int serve_command(const Argv& argv);

struct Pair {
  double ours;
  double peer;
};
// Medians. The two take turns for about `budget` seconds, the first fifth of which is warm-up.
Pair compare(const Trial& ours, const Trial& peer, double budget, int least_turns);

}  // namespace beneath::bench
