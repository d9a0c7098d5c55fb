#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace beneath::git {

// Reads git's binary formats. Past the end it yields nothing and stays failed, so a parser checks once per loop.
class Bytes {
 public:
  explicit Bytes(std::string_view rest) : rest_(rest) {}

  bool good() const { return good_; }
  std::size_t left() const { return rest_.size(); }
  std::string_view take(std::size_t size) {
    good_ &= size <= rest_.size();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::uint64_t number(std::size_t size) {
    std::uint64_t value = 0;
    for (const unsigned char byte : take(size)) value = value << 8 | byte;
    return value;
  }
  // Seven bits a byte, where each continuation also adds one.
  std::uint64_t varint() {
    for (std::uint64_t value = 0;; value = (value + 1) << 7) {
      const std::uint64_t byte = number(1);
      value |= byte & 0x7f;
      if (byte < 0x80) return value;
    }
  }
  std::string_view until(char end) {
    const std::string_view text = take(rest_.find(end));
    take(1);
    return text;
  }

 private:
  std::string_view rest_;
  bool good_ = true;
};

inline std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const unsigned char byte : bytes) hex.append({kDigits[byte >> 4], kDigits[byte & 15]});
  return hex;
}

}  // namespace beneath::git
