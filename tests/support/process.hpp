#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"

namespace beneath::test {

// The value of a result that the test depends on.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return take_value(result);
}

struct Launch {
  std::vector<std::string> argv;
  std::vector<std::string> env;
  std::string directory = "/";
  std::optional<uid_t> user;
  std::function<void()> before_exec;  // Runs in the child.
};

struct Finished {
  int exit_code;  // 128+n after signal n.
  std::string out;
  std::string err;
};

// A child in a process group of its own, with pipes for its streams. Dropping it kills it.
class Process {
 public:
  explicit Process(const Launch& launch);
  Process(Process&&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  void write(const std::string& input) const;
  // One line of its output, without the newline. Throws at the end of the output or after a minute.
  std::string read_line();
  // Sends `input`, closes its input, and collects all output. Throws past the limit.
  Finished finish(const std::string& input = "", std::chrono::seconds limit = std::chrono::seconds(600));

 private:
  pid_t pid_;
  Fd in_, out_, err_;
  std::string pending_;
};

// Whether the condition came true within the limit.
bool eventually(const std::function<bool()>& condition, std::chrono::seconds limit = std::chrono::seconds(30));

}  // namespace beneath::test
