#include "sandbox-helper/broker/anonymous_files.hpp"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/step.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath::broker {
namespace {

constexpr std::size_t kUsesChecked = 1024;

// They all share one inode. A lock belongs to the open file, and shows in /proc, so its offset tells them apart.
Result<> set_mark(int file, off_t mark) {
  struct flock lock{.l_type = F_RDLCK, .l_start = mark, .l_len = 1};
  return checked(::fcntl(file, F_OFD_SETLK, &lock), "mark");
}

off_t mark_of(pid_t thread, int fd) {
  const std::string info = read_file(AT_FDCWD, cat("/proc/", thread, "/fdinfo/", fd), 256 << 20).value_or("");
  const auto fields = split(proc_field(info, "lock"), ' ');
  return fields.empty() ? 0 : parse_number<off_t>(fields.back()).value_or(0);
}

Result<Fd> duplicate(int fd) { return checked_fd(::fcntl(fd, F_DUPFD_CLOEXEC, 0), "dup"); }

}  // namespace

CallResult AnonymousFiles::make(const std::function<long()>& create, bool close_on_exec) {
  if (can_borrow_) return proceed();
  const std::lock_guard lock(mutex_);
  drop_closed();
  Fd file = TRY(checked_fd(create(), name_));
  TRY(set_mark(file.get(), ++last_mark_));
  Fd copy = TRY(duplicate(file.get()));
  // The new one may get the number of an old one.
  for (auto& [mark, other] : kept_) other.last_seen_as = {};
  kept_[last_mark_].copy = std::move(copy);
  return hand_over(std::move(file), close_on_exec);
}

void AnonymousFiles::drop_closed() {
  if (kept_.empty()) return;
  std::set<off_t> held;
  for (const OpenFile& file : files_of_descendants()) {
    if (file.name == name_) held.insert(mark_of(file.process, file.fd));
  }
  std::erase_if(kept_, [&](const auto& kept) { return !held.contains(kept.first); });
}

Result<Fd> AnonymousFiles::find(TrappedCall& call, int fd, int wrong_kind) {
  if (fd < 0) return error(EBADF);
  if (can_borrow_) return call.borrow(fd);
  if (TRY(call.name_of(fd)) != name_) return error(wrong_kind);
  const std::pair seen_as(TRY(call.process()), fd);
  const std::lock_guard lock(mutex_);
  // /proc lists every watch of an inotify instance along with the mark, so a busy one is taken to be where it was.
  auto found = std::ranges::find_if(
      kept_, [&](const auto& kept) { return kept.second.uses >= kUsesChecked && kept.second.last_seen_as == seen_as; });
  if (found == kept_.end()) found = kept_.find(mark_of(call.tid(), fd));
  if (found == kept_.end()) return error(wrong_kind);
  ++found->second.uses;
  found->second.last_seen_as = seen_as;
  return duplicate(found->second.copy.get());
}

}  // namespace beneath::broker
