#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace beneath::executor {

// So many bytes in a row of one class, as in [0-9a-f]{40}. It stands in for a Needle where a regex has no fixed text,
// and is found without looking at most bytes.
class ClassRun {
 public:
  // The longest that every match must hold, if one is plain to see. `regex` is valid.
  static std::optional<ClassRun> required_by(std::string_view regex, bool ignore_case);

  // Where the first one at or after `from` starts.
  std::size_t find(std::string_view text, std::size_t from) const;

 private:
  std::array<bool, 256> holds_{};
  std::size_t length_ = 0;
};

}  // namespace beneath::executor
