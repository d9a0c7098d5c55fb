#include "common/git/index.hpp"

#include <algorithm>
#include <cstdlib>

#include "common/base/text.hpp"
#include "common/git/bytes.hpp"

namespace beneath::git {
namespace {

// An EWAH bitmap: marker words, each a run of equal words and then a count of literal ones.
std::vector<bool> read_bitmap(Bytes bytes, std::size_t size) {
  std::vector<bool> bits;
  bytes.take(4);
  Bytes words(bytes.take(bytes.number(4) * 8));
  while (words.left() > 0 && bits.size() < size) {
    const std::uint64_t marker = words.number(8);
    bits.resize(std::min<std::size_t>(size, bits.size() + (marker >> 1 & 0xffffffff) * 64), (marker & 1) != 0);
    for (std::uint64_t literals = marker >> 33; literals > 0 && words.left() > 0; --literals) {
      const std::uint64_t word = words.number(8);
      for (int bit = 0; bit < 64; ++bit) bits.push_back((word >> bit & 1) != 0);
    }
  }
  bits.resize(size);
  return bits;
}

}  // namespace

class TrackedPaths::Parser {
 public:
  Parser(std::size_t hash_size, const Visitor& visit) : hash_size_(hash_size), visit_(visit) {}

  bool parse(std::string_view index, const ReadSibling& read_sibling) {
    Bytes bytes(index);
    if (!read_entries(bytes)) return false;
    while (bytes.good() && bytes.left() > hash_size_) {
      const std::string_view signature = bytes.take(4);
      const Bytes extension(bytes.take(bytes.number(4)));
      if (signature == "link" && !add_shared(extension, read_sibling)) return false;
      if (signature == "TREE" && visit_) visit_trees(extension);
    }
    return bytes.good() && bytes.left() == hash_size_;
  }

  TrackedPaths paths;

 private:
  bool read_entries(Bytes& bytes) {
    constexpr std::size_t kStatBytes = 40;
    constexpr std::uint64_t kExtended = 0x4000;
    constexpr std::uint64_t kLengthMask = 0xfff;
    if (bytes.take(4) != "DIRC") return false;
    const std::uint64_t version = bytes.number(4);
    std::uint64_t count = bytes.number(4);
    if (version < 2 || version > 4 || count > bytes.left() / kStatBytes) return false;
    std::string& names = paths.names_;
    names.reserve(names.size() + bytes.left() - count * kStatBytes);
    paths.sorted_.reserve(paths.sorted_.size() + count);
    for (Span previous{}; count > 0; --count) {
      const std::size_t before = bytes.left();
      bytes.take(kStatBytes);
      const std::string_view id = bytes.take(hash_size_);
      const std::uint64_t flags = bytes.number(2);
      if ((flags & kExtended) != 0) bytes.take(2);
      const std::size_t start = names.size();
      if (version == 4) {
        const std::uint64_t dropped = bytes.varint();
        if (dropped > previous.size) return false;
        names.append(names, previous.start, previous.size - dropped);
      }
      names += bytes.until('\0');
      if (version < 4) bytes.take((bytes.left() - before) % 8);
      const std::size_t size = names.size() - start;
      if (!bytes.good() || std::min(size, kLengthMask) != (flags & kLengthMask) || names.size() > kMaxBytes) {
        return false;
      }
      previous = {static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(size)};
      paths.sorted_.push_back(previous);
      if (visit_) visit_(paths.text(previous), id);
    }
    return true;
  }

  // Each is a name, how many entries and subtrees it has, and an id unless the first count is negative.
  void visit_trees(Bytes bytes) const {
    std::vector<std::pair<std::size_t, long>> open;  // The size of a tree's path, and how many subtrees are to come.
    for (std::string path; bytes.good() && bytes.left() > 0;) {
      while (!open.empty() && open.back().second-- <= 0) open.pop_back();
      path.resize(open.empty() ? 0 : open.back().first);
      path.append(bytes.until('\0')).append(open.empty() ? "" : "/");
      const std::string entries(bytes.until(' '));
      open.emplace_back(path.size(), std::strtol(std::string(bytes.until('\n')).c_str(), nullptr, 10));
      if (std::strtol(entries.c_str(), nullptr, 10) >= 0) visit_(path, bytes.take(hash_size_));
    }
  }

  // A split index holds changes to a shared one. An entry that only replaces another has no name.
  bool add_shared(Bytes link, const ReadSibling& read_sibling) {
    const std::string hash = to_hex(link.take(hash_size_));
    if (hash.find_first_not_of('0') == std::string::npos) return true;
    const auto shared = read_sibling("sharedindex." + hash);
    if (!shared) return false;
    std::vector<Span>& spans = paths.sorted_;
    const std::size_t own = spans.size();
    if (Bytes bytes(*shared); !read_entries(bytes)) return false;
    const std::vector<bool> deleted = read_bitmap(link, spans.size() - own);
    for (std::size_t i = 0; i < deleted.size(); ++i) {
      if (deleted[i]) spans[own + i].size = 0;
    }
    std::ranges::sort(spans, {}, [&](Span span) { return paths.text(span); });
    return true;
  }

  std::size_t hash_size_;
  const Visitor& visit_;
};

Result<TrackedPaths> TrackedPaths::parse(std::string_view index, const ReadSibling& read_sibling,
                                         const Visitor& visit) {
  // Only the repository's config names the hash, but the names' lengths add up under just one of them.
  for (const std::size_t hash_size : {20, 32}) {
    Parser parser(hash_size, visit);
    if (!parser.parse(index, read_sibling)) continue;
    // An index could be made to read well under both.
    if (visit && hash_size == 20) Parser(32, visit).parse(index, read_sibling);
    return std::move(parser.paths);
  }
  return fail(Code::io_error, "not a git index");
}

std::string_view TrackedPaths::first_from(std::string_view path) const {
  const auto found = std::partition_point(sorted_.begin(), sorted_.end(), [&](Span span) { return text(span) < path; });
  return found == sorted_.end() ? std::string_view() : text(*found);
}

bool TrackedPaths::contains(std::string_view path) const { return first_from(path) == path; }

bool TrackedPaths::has_below(std::string_view directory) const {
  const std::string prefix = cat(directory, '/');
  return first_from(prefix).starts_with(prefix);
}

}  // namespace beneath::git
