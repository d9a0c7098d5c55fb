#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "common/base/error.hpp"

// Reading and sizing up the bytes of files.
namespace beneath::executor {

// Sixteen bytes at a time, in the vector registers that every x86-64 and aarch64 processor has.
using Lanes = unsigned char __attribute__((vector_size(16)));
inline Lanes load_lanes(const char* bytes) {
  Lanes lanes;
  std::memcpy(&lanes, bytes, sizeof lanes);
  return lanes;
}

// Fills less than all of `into` only at the end of a regular file. Fails on a FIFO instead of waiting.
Result<std::size_t> read_at(int file, std::uint64_t offset, std::span<char> into, std::string_view path);
// The first `size` bytes, or all if there are fewer.
Result<std::string> read_start(int file, std::size_t size, std::string_view path);

constexpr std::size_t kBinaryTestBytes = 8000;
// Git's test: a NUL among the first kBinaryTestBytes.
bool is_binary(std::string_view start);
bool is_utf16(std::string_view start);
std::string_view without_bom(std::string_view start);
std::size_t count_newlines(std::string_view text);

// Room to leave in a reply for the note that it was cut.
constexpr std::size_t kNoteBytes = 256;

}  // namespace beneath::executor
