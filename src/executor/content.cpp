#include "executor/content.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"

namespace beneath::executor {
namespace {

std::size_t valid_prefix(std::string_view text) {
  std::size_t at = 0;
  while (at < text.size()) {
    std::uint64_t word = ~0ULL;
    if (at + sizeof word <= text.size()) std::memcpy(&word, text.data() + at, sizeof word);
    const std::size_t length = (word & 0x8080808080808080) == 0 ? sizeof word : utf8_length(text.substr(at));
    if (length == 0) break;
    at += length;
  }
  return at;
}

}  // namespace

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

bool make_valid_utf8(std::string& text) {
  std::string_view rest = text;
  std::size_t valid = valid_prefix(rest);
  if (valid == rest.size()) return false;
  std::string out;
  for (; valid < rest.size(); valid = valid_prefix(rest)) {
    out.append(rest.substr(0, valid)).append("\xef\xbf\xbd");
    rest.remove_prefix(valid + 1);
  }
  text = std::move(out.append(rest));
  return true;
}

std::string_view clip(std::string_view text, std::size_t limit) {
  if (text.size() <= limit) return text;
  for (int back = 0; back < 3 && limit > 0 && (text[limit] & 0xc0) == 0x80; ++back) --limit;
  return text.substr(0, limit);
}

}  // namespace beneath::executor
