#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace beneath::mcp {

// Messages as lines on two descriptors. One thread at a time receives; any may send.
class Transport {
 public:
  struct Line {
    std::string text;  // Of an oversized line, only its two ends.
    bool oversized = false;
  };

  Transport(int in, int out);

  // Nothing at the end of the input.
  std::optional<Line> receive();
  void send(std::string message);
  // Whether nobody reads the output any more.
  bool closed() const { return closed_; }

 private:
  const int in_;
  const int out_;
  std::string unread_;
  std::size_t start_ = 0;
  std::mutex sending_;
  std::atomic<bool> closed_ = false;
};

// The id, as JSON, of a request that cannot be parsed, so that its sender need not wait for ever. Empty unless it
// stands plainly before or after the nested parts.
std::string salvage_id(std::string_view text);

}  // namespace beneath::mcp
