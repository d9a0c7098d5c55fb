#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/plan/file_request.hpp"
#include "sandbox-helper/executor/class_run.hpp"
#include "sandbox-helper/executor/needle.hpp"

namespace re2 {
class RE2;
}

namespace beneath::executor {

// Finds the lines that a grep pattern matches, in linear time. Give each thread a copy: threads that share an RE2
// contend for its lock.
class LineMatcher {
 public:
  struct Match {
    std::size_t line_start;
    std::size_t line_end;  // At the newline, or the end of the text.
    std::size_t at;
  };

  static Result<LineMatcher> make(const FileRequest& request);
  LineMatcher(const LineMatcher& other);
  ~LineMatcher();

  void start(std::string_view text);
  // The first matching line of that text from `from`, which is the start of a line and only ever grows.
  std::optional<Match> next(std::size_t from);
  // A match within [from, to) of part of one line. The bytes around that range only give anchors their context.
  std::optional<std::size_t> find_in_part(std::string_view part, std::size_t from, std::size_t to);

 private:
  explicit LineMatcher(const FileRequest& request);
  std::size_t candidate(std::size_t from);
  std::optional<std::size_t> find(std::string_view text, std::size_t from, std::size_t to);
  std::optional<std::size_t> find_as_shown(std::string_view text, std::size_t from, std::size_t to);
  bool goes_line_by_line();

  const FileRequest& request_;
  std::unique_ptr<re2::RE2> regex_;       // Compiled on first use.
  std::vector<Needle> needles_;           // If there are any, every match holds one.
  std::optional<ClassRun> run_;           // The same, where there are none.
  std::ptrdiff_t run_credit_ = 64 << 10;  // The bytes that it has skipped, less a toll for each stop.
  bool sees_line_end_ = false;
  bool sees_text_edges_ = false;

  std::string_view text_;
  std::optional<bool> line_by_line_;
  std::string repaired_;
  std::vector<std::optional<std::size_t>> next_needle_;
};

}  // namespace beneath::executor
