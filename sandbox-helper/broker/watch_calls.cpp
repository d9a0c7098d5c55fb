#include "sandbox-helper/broker/watch_calls.hpp"

#include <sys/inotify.h>

#include <set>

#include "common/base/file.hpp"
#include "sandbox-helper/step.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath::broker {
namespace {

constexpr std::string_view kInstanceName = "anon_inode:inotify";
constexpr std::size_t kUsesChecked = 32;

// All instances share one inode. A lock belongs to the open file, and shows in /proc, so its offset tells them apart.
Result<> set_mark(int instance, off_t mark) {
  struct flock lock{.l_type = F_RDLCK, .l_start = mark, .l_len = 1};
  return checked(::fcntl(instance, F_OFD_SETLK, &lock), "inotify");
}

off_t mark_of(pid_t thread, int fd) {
  const std::string info = read_file(AT_FDCWD, cat("/proc/", thread, "/fdinfo/", fd), 256 << 20).value_or("");
  const auto fields = split(proc_field(info, "lock"), ' ');
  return fields.empty() ? 0 : parse_number<off_t>(fields.back()).value_or(0);
}

}  // namespace

CallResult WatchCalls::init(int flags) {
  if (gate_.context().host.pidfd_getfd) return proceed();
  drop_closed();
  Fd instance = TRY(checked_fd(::inotify_init1(flags | IN_CLOEXEC), "inotify"));
  TRY(set_mark(instance.get(), ++last_mark_));
  Fd copy = TRY(checked_fd(::fcntl(instance.get(), F_DUPFD_CLOEXEC, 0), "dup"));
  // The new one may get the number of an old one.
  for (auto& [mark, other] : instances_) other.last_seen_as = {};
  instances_[last_mark_].copy = std::move(copy);
  return hand_over(std::move(instance), (flags & IN_CLOEXEC) != 0);
}

void WatchCalls::drop_closed() {
  if (instances_.empty()) return;
  std::set<off_t> held;
  for (const OpenFile& file : files_of_descendants()) {
    if (file.name == kInstanceName) held.insert(mark_of(file.process, file.fd));
  }
  std::erase_if(instances_, [&](const auto& instance) { return !held.contains(instance.first); });
}

Result<int> WatchCalls::copy_of(TrappedCall& call, int fd) {
  if (fd < 0) return error(EBADF);
  if (TRY(call.name_of(fd)) != kInstanceName) return error(EINVAL);
  const std::pair seen_as(TRY(call.process()), fd);
  // /proc lists every watch along with the mark, so a busy instance is taken to be where it was.
  auto found = std::ranges::find_if(instances_, [&](const auto& instance) {
    return instance.second.uses >= kUsesChecked && instance.second.last_seen_as == seen_as;
  });
  if (found == instances_.end()) found = instances_.find(mark_of(call.tid(), fd));
  if (found == instances_.end()) return error(EINVAL);
  ++found->second.uses;
  found->second.last_seen_as = seen_as;
  return found->second.copy.get();
}

CallResult WatchCalls::add_watch(TrappedCall& call) {
  const auto mask = static_cast<std::uint32_t>(call.arg(2));
  const Fd borrowed = gate_.context().host.pidfd_getfd ? TRY(call.borrow(call.arg(0))) : Fd();
  const int instance = borrowed ? borrowed.get() : TRY(copy_of(call, call.arg(0)));
  const std::string text = TRY(call.read_text(call.wide(1)));
  const Last last = (mask & IN_DONT_FOLLOW) != 0 ? Last::unfollowed : Last::followed;
  Location location = TRY(locate(call, gate_.context().places, AT_FDCWD, text, last));
  TRY(location.hold());
  if (!gate_.may_read(location)) return error(EACCES);
  return relay(::inotify_add_watch(instance, path_of_fd(location.object.get()).c_str(), mask & ~IN_DONT_FOLLOW));
}

}  // namespace beneath::broker
