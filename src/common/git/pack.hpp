#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"

namespace beneath::git {

constexpr std::size_t kMaxObjectBytes = 16 << 20;

struct Object {
  std::string type;  // "commit", "tree", "blob" or "tag".
  std::string content;
};

// The zlib stream at that offset of a file, or nothing if it is damaged or gives more than `limit` bytes.
std::optional<std::string> inflate_at(int file, off_t offset, std::size_t limit);

// One pack and its index of version 2 (gitformat-pack(5)). Either may be forged, or change while it is read.
class Pack {
 public:
  // `stem` is their path without ".pack" or ".idx".
  static Result<Pack> open(const std::string& stem);

  // What it claims to hold under that id, which is hexadecimal.
  std::optional<Object> read(std::string_view id);

 private:
  Pack(Fd index, Fd data) : index_(std::move(index)), data_(std::move(data)) {}
  std::optional<off_t> find(std::string_view id) const;

  Fd index_;
  Fd data_;
  std::map<off_t, Object> recent_;  // Neighbouring trees are deltas on one another.
  std::size_t recent_bytes_ = 0;
};

}  // namespace beneath::git
