#include "sandbox-helper/broker/locks.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

namespace beneath::broker {

bool Locks::set(short type, off_t start, off_t length) const {
  struct flock range{.l_type = type, .l_start = start, .l_len = length};
  return ::fcntl(file_, F_SETLK, &range) == 0;
}

bool Locks::Held::take_file(const Status& file, bool alone) {
  // The number of a file that a stopped broker has just removed soon goes to another, so the time of birth counts too.
  // Two files that share a byte only take turns.
  constexpr std::uint64_t kMixer = 0x9e3779b97f4a7c15;
  std::uint64_t key = file.stx_ino;
  for (const std::uint64_t part : std::array<std::uint64_t, 3>{file.stx_dev_minor, file.stx_btime.tv_nsec,
                                                               static_cast<std::uint64_t>(file.stx_btime.tv_sec)}) {
    key = (key ^ part) * kMixer;
  }
  return take(static_cast<off_t>(key >> 2) + 1, alone);
}

bool Locks::Held::take(off_t byte, bool alone) {
  const std::lock_guard lock(locks_.mutex_);
  const auto found = locks_.holders_.find(byte);
  const int holders = found != locks_.holders_.end() ? found->second : 0;
  if (std::ranges::find(bytes_, byte) != bytes_.end()) return holders == kAlone || !alone;
  if (holders == kAlone || (holders > 0 && alone)) return false;
  if (holders == 0 && !locks_.set(alone ? F_WRLCK : F_RDLCK, byte, 1)) return false;
  locks_.holders_[byte] = alone ? kAlone : holders + 1;
  bytes_.push_back(byte);
  return true;
}

void Locks::Held::release() {
  if (bytes_.empty()) return;
  const std::lock_guard lock(locks_.mutex_);
  std::erase_if(bytes_, [&](off_t byte) {
    int& holders = locks_.holders_[byte];
    if (holders > 1) return --holders > 0;
    locks_.holders_.erase(byte);
    return false;
  });
  if (locks_.holders_.empty()) {
    locks_.set(F_UNLCK, 0, 0);
  } else {
    for (const off_t byte : bytes_) locks_.set(F_UNLCK, byte, 1);
  }
  bytes_.clear();
}

}  // namespace beneath::broker
