#include "common/git/pack.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <vector>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/git/bytes.hpp"

namespace beneath::git {
namespace {

constexpr std::size_t kMaxDeltaDepth = 4095;  // As in git.
constexpr int kOffsetDelta = 6;
constexpr int kIdDelta = 7;

std::string read_at(int file, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(std::max<ssize_t>(::pread(file, bytes.data(), size, static_cast<off_t>(offset)), 0));
  return bytes;
}

std::uint64_t number_at(int file, std::uint64_t offset, std::size_t size) {
  return Bytes(read_at(file, offset, size)).number(size);
}

// Passes over a size, seven bits a byte, and gives its first byte.
std::uint64_t skip_size(Bytes& bytes) {
  const std::uint64_t first = bytes.number(1);
  for (std::uint64_t byte = first; byte >= 0x80;) byte = bytes.number(1);
  return first;
}

std::optional<std::string> apply_delta(std::string_view base, Bytes delta) {
  skip_size(delta);
  skip_size(delta);
  std::string result;
  while (delta.left() > 0 && result.size() <= kMaxObjectBytes) {
    const std::uint64_t code = delta.number(1);
    if (code < 0x80) {
      result += delta.take(code);
      continue;
    }
    // Its bits say which of four bytes of offset and three of size follow.
    std::uint64_t fields = 0;
    for (int i = 0; i < 7; ++i) fields |= (code >> i & 1) != 0 ? delta.number(1) << 8 * i : 0;
    const std::size_t offset = fields & 0xffffffff;
    if (offset > base.size()) return std::nullopt;
    result += base.substr(offset, fields >> 32 == 0 ? 0x10000 : fields >> 32);
  }
  return delta.left() == 0 ? std::optional(std::move(result)) : std::nullopt;
}

}  // namespace

std::optional<std::string> inflate_at(int file, off_t offset, std::size_t limit) {
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) return std::nullopt;
  std::string result;
  std::string input;
  std::array<char, 16384> output;
  int status = Z_OK;
  while (status == Z_OK && result.size() <= limit && stream.total_in <= 2 * kMaxObjectBytes) {
    if (stream.avail_in == 0) {
      input = read_at(file, offset + stream.total_in, 2048);
      stream.next_in = reinterpret_cast<Bytef*>(input.data());
      stream.avail_in = input.size();
    }
    stream.next_out = reinterpret_cast<Bytef*>(output.data());
    stream.avail_out = output.size();
    status = ::inflate(&stream, Z_NO_FLUSH);
    result.append(output.data(), output.size() - stream.avail_out);
  }
  ::inflateEnd(&stream);
  return status == Z_STREAM_END && result.size() <= limit ? std::optional(std::move(result)) : std::nullopt;
}

Result<Pack> Pack::open(const std::string& stem) {
  constexpr int kFlags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW;
  Fd index = TRY(open_at(AT_FDCWD, stem + ".idx", kFlags));
  Fd data = TRY(open_at(AT_FDCWD, stem + ".pack", kFlags));
  return Pack(std::move(index), std::move(data));
}

// After a header come counts by first byte, the sorted ids, their checksums, their offsets, and the long offsets.
std::optional<off_t> Pack::find(std::string_view id) const {
  constexpr std::uint64_t kCounts = 8;
  constexpr std::uint64_t kIds = kCounts + 1024;
  constexpr std::uint64_t kIsLong = 0x80000000;
  const int file = index_.get();
  const std::size_t size = id.size() / 2;
  const std::uint64_t first = parse_number<std::uint8_t>(id.substr(0, 2), 16).value_or(0);
  std::uint64_t low = first == 0 ? 0 : number_at(file, kCounts + (first - 1) * 4, 4);
  for (std::uint64_t high = number_at(file, kCounts + first * 4, 4); low < high;) {
    const std::uint64_t middle = (low + high) / 2;
    const int order = to_hex(read_at(file, kIds + middle * size, size)).compare(id);
    if (order < 0) low = middle + 1;
    if (order > 0) high = middle;
    if (order != 0) continue;
    const std::uint64_t count = number_at(file, kIds - 4, 4);
    const std::uint64_t offsets = kIds + count * (size + 4);
    const std::uint64_t offset = number_at(file, offsets + middle * 4, 4);
    return offset < kIsLong ? offset : number_at(file, offsets + count * 4 + (offset - kIsLong) * 8, 8) << 2 >> 2;
  }
  return std::nullopt;
}

std::optional<Object> Pack::read(std::string_view id) {
  constexpr auto kTypes = std::to_array<const char*>({"", "commit", "tree", "blob", "tag", ""});
  std::vector<std::pair<off_t, off_t>> deltas;  // Where each entry starts, and where its stream does.
  std::optional<Object> object;
  const auto keep = [&](off_t offset) {
    if (recent_bytes_ > kMaxObjectBytes) {
      recent_.clear();
      recent_bytes_ = 0;
    }
    recent_bytes_ += recent_.insert_or_assign(offset, *object).first->second.content.size();
  };
  for (auto offset = find(id); offset && !object && deltas.size() <= kMaxDeltaDepth;) {
    const off_t start = *offset;
    if (const auto known = recent_.find(start); known != recent_.end()) {
      object = known->second;
      break;
    }
    const std::string header = read_at(data_.get(), start, 64);
    Bytes bytes(header);
    const std::uint64_t type = skip_size(bytes) >> 4 & 7;
    if (type == kOffsetDelta) offset = start - static_cast<off_t>(std::min<std::uint64_t>(bytes.varint(), start));
    if (type == kIdDelta) offset = find(to_hex(bytes.take(id.size() / 2)));
    const off_t stream = start + static_cast<off_t>(header.size() - bytes.left());
    if (type >= kOffsetDelta) {
      deltas.emplace_back(start, stream);
      continue;
    }
    auto content = inflate_at(data_.get(), stream, kMaxObjectBytes);
    if (!content) return std::nullopt;
    object = Object{kTypes.at(type), std::move(*content)};
    keep(start);
  }
  for (const auto& [start, stream] : std::views::reverse(deltas)) {
    const auto delta = object ? inflate_at(data_.get(), stream, kMaxObjectBytes) : std::nullopt;
    auto content = delta ? apply_delta(object->content, Bytes(*delta)) : std::nullopt;
    if (!content) return std::nullopt;
    object->content = std::move(*content);
    keep(start);
  }
  return object;
}

}  // namespace beneath::git
