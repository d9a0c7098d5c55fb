#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "sandbox-helper/executor/file_call.hpp"

namespace beneath::executor {

// What a search's threads find, in any order. The answer is always the first results in path order, so it does not
// depend on how the threads ran.
class Findings {
 public:
  enum class Remark : std::uint8_t { unreadable, binary, long_line, hidden };
  static constexpr std::string_view kGroupSeparator = "--\n";

  explicit Findings(std::uint64_t limit) : limit_(limit) {}

  // Whether this many results of this size are more than an answer can hold.
  bool overflows(std::size_t count, std::size_t bytes) const;
  // False once the answer is full before `path`, and so before every later one.
  bool wants(std::string_view path) const;
  // Each result is whole lines.
  void add(std::string_view path, std::vector<std::string> results);
  void remark(std::string_view path, Remark remark);

  // Once the search has ended.
  FileOutput answer() const;

 private:
  std::size_t count(Remark remark) const;

  struct InFile {
    std::vector<std::string> results;
    std::size_t bytes = 0;
  };

  const std::uint64_t limit_;
  mutable std::mutex mutex_;
  std::map<std::string, InFile, std::less<>> files_;
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
  std::atomic<bool> full_ = false;
  std::array<std::vector<std::string>, 4> remarks_;
};

}  // namespace beneath::executor
