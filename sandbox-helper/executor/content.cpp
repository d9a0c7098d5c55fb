#include "sandbox-helper/executor/content.hpp"

#include <unistd.h>

#include <algorithm>

namespace beneath::executor {

Result<std::size_t> read_at(int file, std::uint64_t offset, std::span<char> into, std::string_view path) {
  const ssize_t count = TEMP_FAILURE_RETRY(::pread(file, into.data(), into.size(), static_cast<off_t>(offset)));
  if (count < 0) return fail_errno(path);
  return count;
}

Result<std::string> read_start(int file, std::size_t size, std::string_view path) {
  std::string bytes(size, '\0');
  std::size_t filled = 0;
  while (filled < size) {
    const std::size_t count = TRY(read_at(file, filled, std::span(bytes).subspan(filled), path));
    if (count == 0) break;
    filled += count;
  }
  bytes.resize(filled);
  return bytes;
}

bool is_binary(std::string_view start) {
  return start.substr(0, kBinaryTestBytes).find('\0') != std::string_view::npos;
}

bool is_utf16(std::string_view start) { return start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"); }

std::string_view without_bom(std::string_view start) { return start.substr(start.starts_with("\xef\xbb\xbf") ? 3 : 0); }

std::size_t count_newlines(std::string_view text) {
  std::size_t count = 0;
  while (text.size() >= sizeof(Lanes)) {
    // A lane of the comparison is -1 where it holds, and a lane of the sum overflows after 255.
    const std::size_t size = std::min<std::size_t>(text.size() / sizeof(Lanes), 255) * sizeof(Lanes);
    Lanes sums{};
    for (std::size_t at = 0; at < size; at += sizeof(Lanes)) sums -= load_lanes(text.data() + at) == '\n';
    for (std::size_t lane = 0; lane < sizeof(Lanes); ++lane) count += sums[lane];
    text.remove_prefix(size);
  }
  return count + std::ranges::count(text, '\n');
}

}  // namespace beneath::executor
