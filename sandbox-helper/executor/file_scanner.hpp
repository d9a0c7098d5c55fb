#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sandbox-helper/executor/file_call.hpp"
#include "sandbox-helper/executor/findings.hpp"
#include "sandbox-helper/executor/line_matcher.hpp"

namespace beneath::executor {

// Greps one file after another on one thread, in bounded memory.
class FileScanner {
 public:
  FileScanner(FileCall& call, const LineMatcher& matcher, Findings& findings);

  Result<> scan(int file, std::string_view path);

 private:
  // What is known of the file being scanned.
  struct Progress {
    int file;
    std::string_view path;
    std::uint64_t offset = 0;  // Of the first byte not yet read.
    std::string_view unseen;   // Read, but not yet searched.
    bool at_end = false;
    std::uint64_t line = 1;  // The number of the line that `unseen` starts with.
    std::uint64_t last_shown = 0;
    std::uint64_t context_owed = 0;
    std::vector<std::string> results;
    std::size_t bytes = 0;
  };

  Result<> refill();
  void search_lines(std::string_view lines);
  Result<> search_long_line();
  void pass_lines(std::string_view lines);
  void show_match(std::string_view text);
  void show(std::uint64_t line, char mark, std::string_view text);
  bool has_enough() const { return findings_.overflows(now_.results.size(), now_.bytes); }

  FileCall& call_;
  LineMatcher matcher_;
  Findings& findings_;
  std::size_t capacity_;
  std::unique_ptr<char[]> buffer_;
  Progress now_{};
  std::deque<std::string> recent_;  // The lines just passed, as context for a match that may follow.
};

}  // namespace beneath::executor
