#pragma once

#include <functional>
#include <string>

#include "common/base/channel.hpp"
#include "common/plan/file_request.hpp"
#include "tests/support/fixture.hpp"

namespace beneath {
inline doctest::String toString(Code code) { return std::string(name_of(code)).c_str(); }
}  // namespace beneath

namespace beneath::test {

// The file-tool worker in a process of its own, as the scratch's user. Neither the normalizer nor Landlock stands
// before it, so whatever it refuses, it refuses unaided.
class Executor {
 public:
  explicit Executor(const Scratch& scratch, const std::function<void()>& before_opening_root = {});
  Executor(Executor&&) = delete;
  ~Executor() { kill(); }

  void send(const FileRequest& request, int index = -1) const;
  FileReply receive() const;
  FileReply call(FileRequest request, int index = -1) const;

  FileReply read(const std::string& path, std::uint64_t offset = 1, std::uint64_t limit = 0) const;
  FileReply write(const std::string& path, const std::string& content) const;
  FileReply edit(const std::string& path, const std::string& old, const std::string& now, bool all = false) const;
  FileReply grep(const std::string& pattern, const std::string& dir = ".") const;
  FileReply glob(const std::string& pattern, const std::string& dir = ".") const;

  void kill();
  std::size_t peak_memory() const;

 private:
  std::string root_;
  Channel channel_;
  pid_t pid_;
};

std::uint64_t fact(const FileReply& reply, std::string_view name);
std::string repeated(std::string_view text, std::size_t times);
// The user for whom file modes count.
inline Setting unprivileged() { return {.user = users().back()}; }

}  // namespace beneath::test
