#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"

namespace beneath::git {

// The paths in a git index (gitformat-index(5)): versions 2 to 4, split or not, with SHA-1 or SHA-256.
class TrackedPaths {
 public:
  static constexpr std::size_t kMaxBytes = 1 << 30;
  // Gives the content of a file beside the index.
  using ReadSibling = std::function<Result<std::string>(const std::string& name)>;
  // Is shown at least every object that a commit of this index could hold, with its raw id. A tree's path ends in a
  // slash. The path is empty for the top tree, and where the index does not spell it.
  using Visitor = std::function<void(std::string_view path, std::string_view id)>;

  static Result<TrackedPaths> parse(std::string_view index, const ReadSibling& read_sibling, const Visitor& visit = {});

  bool contains(std::string_view path) const;
  bool has_below(std::string_view directory) const;

 private:
  class Parser;
  struct Span {
    std::uint32_t start;
    std::uint32_t size;
  };

  std::string_view text(Span span) const { return {names_.data() + span.start, span.size}; }
  std::string_view first_from(std::string_view path) const;

  std::string names_;
  std::vector<Span> sorted_;
};

}  // namespace beneath::git
