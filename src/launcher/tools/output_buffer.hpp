#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace beneath {

// How many bytes at the end of `text` are the start of a character that the next piece may complete.
std::size_t unfinished_character(std::string_view text);

// Keeps the head and the tail of a stream of any length.
class OutputBuffer {
 public:
  struct Text {
    std::string text;
    bool truncated = false;
  };

  void add(std::string_view bytes);
  std::uint64_t total() const { return total_; }
  // Valid UTF-8 of at most `limit` bytes, which is between 1 and 64 KiB. A cut is marked, with how to get the rest.
  Text text(std::size_t limit) const;

 private:
  std::string head_;
  std::string tail_;  // The latest of what followed the head.
  std::uint64_t total_ = 0;
};

}  // namespace beneath
