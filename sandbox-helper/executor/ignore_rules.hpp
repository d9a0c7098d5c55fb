#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "common/base/glob.hpp"

namespace beneath::executor {

// One file in the format of gitignore(5).
class IgnoreRules {
 public:
  static constexpr std::size_t kMaxBytes = 4 << 20;

  explicit IgnoreRules(std::string_view text);

  bool empty() const { return rules_.empty(); }
  // What the last rule that matches says, if any does. `path` is from the file's own directory.
  std::optional<bool> ignores(std::string_view path, bool is_directory) const;

 private:
  struct Rule {
    Glob glob;
    bool negated;
    bool directories_only;
    bool on_name;  // Rather than on the whole path.
  };
  using Bucket = std::vector<std::uint32_t>;
  static constexpr std::size_t kBuckets = 32;

  void add(std::string_view line);

  std::vector<Rule> rules_;
  // Each rule is in one bucket, by a byte that its matches must have, so that a path meets few of them.
  std::array<Bucket, kBuckets> by_last_byte_;
  std::array<Bucket, kBuckets> by_first_byte_of_name_;
  Bucket others_;
};

}  // namespace beneath::executor
