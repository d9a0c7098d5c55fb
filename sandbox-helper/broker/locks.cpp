#include "sandbox-helper/broker/locks.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/layout.hpp"

namespace beneath::broker {
namespace {

// Paths outside the root lie below kHalf, those inside from there to kFiles, and files above that. Two things that
// share a range only take turns.
constexpr off_t kHalf = off_t{1} << 61;
constexpr off_t kFiles = off_t{1} << 62;
constexpr std::array kBitsByDepth{12, 10, 10, 10, 10, 9};
constexpr std::uint64_t kMixer = 0x9e3779b97f4a7c15;

}  // namespace

Locks::Range Locks::range_of(std::string_view path) const {
  const auto below_root = relative_to(root_, path);
  if (!below_root && is_within(path, root_)) return {0, kFiles};
  off_t start = below_root ? kHalf : 0;
  off_t length = kHalf;
  const auto names = split(below_root == "." ? "" : below_root.value_or(path), '/');
  for (std::size_t depth = 0; depth < std::min(names.size(), kBitsByDepth.size()); ++depth) {
    std::uint64_t key = 0;
    for (const unsigned char byte : git::fold_case(names[depth])) key = (key + byte) * kMixer;
    length >>= kBitsByDepth[depth];
    // The first share is the directory's own.
    start += length * static_cast<off_t>((key >> 32) % ((1U << kBitsByDepth[depth]) - 1) + 1);
  }
  return {start, start + length};
}

bool Locks::set(short type, off_t start, off_t end) const {
  struct flock range{.l_type = type, .l_start = start, .l_len = end - start};
  return ::fcntl(file_, F_SETLK, &range) == 0;
}

bool Locks::take(const Range& wanted) {
  const std::lock_guard lock(mutex_);
  bool covered = false;
  for (const Range& held : held_) {
    if (held.end <= wanted.start || wanted.end <= held.start) continue;
    if (held.holder != wanted.holder && (held.alone || wanted.alone)) return false;
    // Only single bytes are shared.
    covered |= !wanted.alone;
  }
  if (!covered && !set(wanted.alone ? F_WRLCK : F_RDLCK, wanted.start, wanted.end)) return false;
  held_.insert(std::ranges::upper_bound(held_, wanted.start, {}, &Range::start), wanted);
  return true;
}

bool Locks::Held::take_path(std::string_view path) {
  holds_any_ = true;
  const off_t byte = locks_.range_of(path).start;
  return locks_.take({byte, byte + 1, false, this});
}

bool Locks::Held::take_tree(std::string_view top) {
  holds_any_ = true;
  const Range range = locks_.range_of(top);
  return locks_.take({range.start, range.end, true, this});
}

bool Locks::Held::take_file(const Status& file, bool alone) {
  holds_any_ = true;
  // The number of a file that a stopped broker has just removed soon goes to another, so the time of birth counts too.
  std::uint64_t key = file.stx_ino;
  for (const std::uint64_t part : std::array<std::uint64_t, 3>{file.stx_dev_minor, file.stx_btime.tv_nsec,
                                                               static_cast<std::uint64_t>(file.stx_btime.tv_sec)}) {
    key = (key ^ part) * kMixer;
  }
  const off_t byte = kFiles + static_cast<off_t>(key >> 3);
  return locks_.take({byte, byte + 1, alone, this});
}

void Locks::Held::release() {
  if (!std::exchange(holds_any_, false)) return;
  const std::lock_guard lock(locks_.mutex_);
  if (locks_.held_.remove_if([&](const Range& range) { return range.holder == this; }) == 0) return;
  // All but what the other threads hold.
  off_t from = 0;
  for (const Range& other : locks_.held_) {
    if (from < other.start) locks_.set(F_UNLCK, from, other.start);
    from = std::max(from, other.end);
  }
  locks_.set(F_UNLCK, from, kFiles + kHalf);
}

}  // namespace beneath::broker
