#include "sandbox-helper/journal/room.hpp"

#include <sys/statvfs.h>

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace beneath::journal {

using Field = Head::Field;

bool Room::fits_limit(std::int64_t bytes) const {
  return bytes <= credit_ || head_.get(Field::bytes_used) - credit_ + bytes <= limit_;
}

// A file that is kept takes no new room, but the command may count on the room that removing it gives.
bool Room::fits_disk(std::int64_t bytes, bool expendable) const {
  constexpr std::int64_t kSmall = 1 << 20;
  struct statvfs disk{};
  if (::fstatvfs(store_, &disk) != 0 || disk.f_blocks == 0) return true;
  if (disk.f_files > 0 && disk.f_favail < std::min<fsfilcnt_t>(disk.f_files / 10, 10'000)) return false;
  const auto reserve = std::min<std::int64_t>(static_cast<std::int64_t>(disk.f_blocks * disk.f_frsize / 10), 1 << 30);
  const std::int64_t left = static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize) - bytes;
  return left >= (expendable || bytes > kSmall ? reserve : reserve / 8);
}

void Room::spend(std::int64_t bytes) {
  credit_ -= bytes;
  if (credit_ >= 0) return;
  const std::int64_t spare =
      std::clamp<std::int64_t>((limit_ - head_.get(Field::bytes_used) + credit_) / 64, 0, 4 << 20);
  head_.add(Field::bytes_used, spare - credit_);
  credit_ = spare;
}

void Room::drop_for(std::int64_t bytes, bool expendable) {
  std::int64_t used = bytes_in(store_, ".");
  // More than is needed, so that the next files need not wait for this again.
  const auto is_over = [&] { return used + bytes > limit_ - limit_ / 8; };
  const auto is_short = [&] { return is_over() || !fits_disk(bytes, expendable); };
  const std::vector<StepId> steps = list_steps(store_);
  for (const StepId step : steps) {
    if (!is_short()) break;
    if (step == own_ && expendable) continue;
    const Fd directory = open_at(store_, cat(step), O_RDONLY | O_DIRECTORY).value_or(Fd());
    for (const DirEntry& entry : list_directory(directory.get()).value_or(std::vector<DirEntry>{})) {
      if (!entry.name.starts_with(kExpendableMark) || !is_short()) continue;
      used -= bytes_in(directory.get(), entry.name);
      if (::unlinkat(directory.get(), entry.name.c_str(), 0) == 0 && step == own_) ++own_dropped_;
    }
  }
  no_older_expendables_ = is_short();
  for (const StepId step : steps) {
    if (expendable || !is_over() || step >= own_ || is_going_on(store_, step)) continue;
    used -= remove_step(store_, step);
    newest_dropped_ = step;
  }
  nothing_to_drop_ = !expendable && is_short();
  head_.set(Field::bytes_used, used);
  credit_ = 0;
}

bool Room::could_drop_for(std::int64_t bytes, bool expendable) {
  const std::lock_guard lock(mutex_);
  return limit_ != kNoLimit && bytes <= limit_ && !(expendable ? no_older_expendables_ : nothing_to_drop_);
}

Result<> Room::take(std::int64_t bytes, bool expendable, bool may_drop) {
  may_drop = may_drop && could_drop_for(bytes, expendable);
  const std::lock_guard lock(mutex_);
  if (may_drop && (!fits_limit(bytes) || !fits_disk(bytes, expendable))) drop_for(bytes, expendable);
  if (!fits_limit(bytes)) return fail(Code::too_large, "it is past undo-limit");
  if (!fits_disk(bytes, expendable)) return fail(Code::no_space, "the disk is nearly full");
  if (expendable) nothing_to_drop_ = false;
  spend(bytes);
  return {};
}

void Room::charge(std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  spend(bytes);
}

StepId Room::newest_dropped() {
  const std::lock_guard lock(mutex_);
  return newest_dropped_;
}

std::uint32_t Room::own_dropped() {
  const std::lock_guard lock(mutex_);
  return own_dropped_;
}

}  // namespace beneath::journal
