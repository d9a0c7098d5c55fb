#include "sandbox-helper/broker/trapped_call.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <array>
#include <climits>
#include <cstring>
#include <unordered_map>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/broker/own_domains.hpp"
#include "sandbox-helper/broker/servers.hpp"
#include "sandbox-helper/broker/tethers.hpp"
#include "sandbox-helper/broker/waits.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath::broker {
namespace {

constexpr std::size_t kSmallestPage = 4096;

std::string entry_for(int fd) { return fd == AT_FDCWD ? "cwd" : cat("fd/", fd); }

template <class T>
Result<T> missing_is_bad_descriptor(Result<T> result) {
  if (!result && result.error().error_number == ENOENT) return error(EBADF);
  return result;
}

}  // namespace

// What a server remembers of a thread between its calls. The descriptors stop working when the thread ends, so nothing
// here can be mistaken for a later thread with the same id.
struct TrappedCall::Thread {
  Fd proc;
  Fd status;
  Fd pidfd;
  pid_t process = 0;  // 0 until its status has been read.

  static std::unordered_map<pid_t, Thread>& all() {
    thread_local std::unordered_map<pid_t, Thread> threads;
    return threads;
  }
};

Result<> TrappedCall::read(std::uint64_t address, void* into, std::size_t size) const {
  const iovec ours{into, size};
  const iovec theirs{reinterpret_cast<void*>(address), size};
  const ssize_t count = ::process_vm_readv(tid(), &ours, 1, &theirs, 1, 0);
  if (count < 0) return error(errno);
  if (static_cast<std::size_t>(count) != size) return error(EFAULT);
  // Had the caller died, these bytes could be a stranger's.
  if (!is_waiting()) return error(ESRCH);
  return {};
}

Result<std::string> TrappedCall::read_text(std::uint64_t address) const {
  std::array<char, PATH_MAX> text;
  for (std::size_t have = 0; have < text.size();) {
    // Most paths are short, and the next page may not be mapped.
    const std::size_t to_page_end = kSmallestPage - (address + have) % kSmallestPage;
    const std::size_t size = std::min(to_page_end, have == 0 ? 256 : text.size() - have);
    TRY(read(address + have, text.data() + have, size));
    if (std::memchr(text.data() + have, '\0', size) != nullptr) return std::string(text.data());
    have += size;
  }
  return error(ENAMETOOLONG);
}

Result<> TrappedCall::write(std::uint64_t address, const void* from, std::size_t size) const {
  const iovec ours{const_cast<void*>(from), size};
  const iovec theirs{reinterpret_cast<void*>(address), size};
  if (!is_waiting()) return error(ESRCH);
  if (::process_vm_writev(tid(), &ours, 1, &theirs, 1, 0) != static_cast<ssize_t>(size)) return error(EFAULT);
  return {};
}

TrappedCall::Thread* TrappedCall::remembered() const {
  const auto known = Thread::all().find(tid());
  return known == Thread::all().end() ? nullptr : &known->second;
}

Result<TrappedCall::Thread*> TrappedCall::thread() {
  constexpr std::size_t kMostRemembered = 32;
  if (thread_ != nullptr) return thread_;
  Thread* known = remembered();
  // A lookup in the directory fails once its thread has gone.
  if (known != nullptr && ::faccessat(known->proc.get(), "fd", F_OK, 0) == 0) return thread_ = known;
  Fd proc = TRY(open_at(AT_FDCWD, cat("/proc/", tid()), O_PATH | O_DIRECTORY));
  if (!is_waiting()) return error(ESRCH);
  if (Thread::all().size() >= kMostRemembered) Thread::all().clear();
  return thread_ = &(Thread::all()[tid()] = Thread{std::move(proc)});
}

Result<std::string> TrappedCall::name_of(int fd) {
  // Success shows by itself that the thread is the one that we remember.
  if (Thread* known = remembered()) {
    auto name = read_link(known->proc.get(), entry_for(fd));
    if (name) {
      thread_ = known;
      return name;
    }
  }
  return missing_is_bad_descriptor(read_link(TRY(thread())->proc.get(), entry_for(fd)));
}

Result<Fd> TrappedCall::open_place(int fd) {
  return missing_is_bad_descriptor(open_at(TRY(thread())->proc.get(), entry_for(fd), O_PATH));
}

Result<> TrappedCall::require_open(int fd) {
  // The link's own mode tells how the descriptor was opened.
  struct stat link{};
  const int proc = TRY(thread())->proc.get();
  if (fd < 0 || ::fstatat(proc, entry_for(fd).c_str(), &link, AT_SYMLINK_NOFOLLOW) != 0 ||
      (link.st_mode & S_IRWXU) == 0) {
    return error(EBADF);
  }
  return {};
}

Result<Fd> TrappedCall::borrow(int fd) {
  const auto copy_from = [fd](const Thread& holder) {
    return Fd(static_cast<int>(::syscall(SYS_pidfd_getfd, holder.pidfd.get(), fd, 0)));
  };
  if (const Thread* known = remembered(); known != nullptr && known->process == tid() && known->pidfd) {
    if (Fd copy = copy_from(*known)) return copy;
  }
  const pid_t owner = TRY(process());
  Thread* caller = TRY(thread());
  if (!caller->pidfd) {
    // Before Linux 6.9 only a whole process has a pidfd, which fails once its first thread has exited.
    constexpr int kThreadPidfd = O_EXCL;
    caller->pidfd.reset(static_cast<int>(::syscall(SYS_pidfd_open, tid(), kThreadPidfd)));
    if (!caller->pidfd) caller->pidfd.reset(static_cast<int>(::syscall(SYS_pidfd_open, owner, 0)));
    if (!is_waiting()) return error(ESRCH);
  }
  Fd copy = copy_from(*caller);
  if (!copy) return error(errno);
  return copy;
}

Result<TrappedCall::State> TrappedCall::state() {
  if (state_) return *state_;
  std::array<char, 4096> buffer;
  const auto read_status = [&](const Thread& from) {
    return ::pread(from.status.get(), buffer.data(), buffer.size(), 0);
  };
  Thread* caller = remembered();
  ssize_t length = caller != nullptr && caller->status ? read_status(*caller) : -1;
  if (length <= 0) {
    caller = TRY(thread());
    caller->status = TRY(open_at(caller->proc.get(), "status", O_RDONLY));
    length = read_status(*caller);
  }
  const std::string_view status(buffer.data(), std::max<ssize_t>(length, 0));
  const auto group = parse_number<pid_t>(proc_field(status, "Tgid"));
  const auto mask = parse_number<mode_t>(proc_field(status, "Umask"), 8);
  const auto slots = parse_number<std::uint64_t>(proc_field(status, "FDSize"));
  if (!group || !mask || !slots) return error(ESRCH);
  thread_ = caller;
  caller->process = *group;
  return state_.emplace(State{*group, *mask, *slots, proc_field(status, "Threads") == "1"});
}

Result<pid_t> TrappedCall::process() {
  const pid_t known = TRY(thread())->process;
  return known != 0 ? known : TRY(state()).process;
}

Result<> TrappedCall::require_free_descriptors(std::uint64_t count) {
  rlimit limit{};
  if (::prlimit(tid(), RLIMIT_NOFILE, nullptr, &limit) != 0) return error(errno);
  const std::uint64_t slots = std::min<std::uint64_t>(TRY(state()).descriptor_slots, limit.rlim_cur);
  std::uint64_t free = limit.rlim_cur - slots;
  // The highest are the last to be taken.
  for (auto fd = static_cast<int>(slots); free < count && fd-- > 0;) {
    struct stat link{};
    if (::fstatat(thread_->proc.get(), entry_for(fd).c_str(), &link, AT_SYMLINK_NOFOLLOW) != 0) ++free;
  }
  return free >= count ? Result<>() : error(EMFILE);
}

CallResult TrappedCall::give(int descriptor, bool close_on_exec) {
  return services_.tethers.around(
      tid(), [&] { return relay(services_.listener.add_descriptor(id(), descriptor, close_on_exec)); });
}

Result<int> TrappedCall::flags_of(int fd) {
  const int proc = TRY(thread())->proc.get();
  const std::string info = TRY(missing_is_bad_descriptor(read_file(proc, cat("fdinfo/", fd), 1 << 16)));
  return parse_number<int>(proc_field(info, "flags"), 8).value_or(0);
}

CallResult TrappedCall::replace(int fd, int descriptor) {
  const bool close_on_exec = (TRY(flags_of(fd)) & O_CLOEXEC) != 0;
  return relay(services_.listener.add_descriptor(id(), descriptor, close_on_exec, fd));
}

void TrappedCall::answer(CallResult result) {
  if (std::exchange(answered_, true)) return;
  // Our copy is closed before the caller goes on, or its exec of the file would get ETXTBSY.
  if (result && result->kind == Reply::Kind::descriptor) result = give(result->descriptor.get(), result->close_on_exec);
  if (result && result->kind == Reply::Kind::proceed_to_wait) tracer().note_wait(notification_);
  services_.listener.answer(id(), result);
}

void TrappedCall::make_way() const { services_.servers.make_way(); }

bool TrappedCall::has_own_domain() const { return services_.own_domains.find(tid()) != nullptr; }

CallResult TrappedCall::as_caller(const std::function<CallResult()>& act) {
  return services_.own_domains.run(*this, act);
}

CallResult TrappedCall::wait_as_caller(const std::function<CallResult()>& act) {
  if (!services_.servers.make_way()) return error(ENOMEM);
  return as_caller([&] { return services_.waits.run(notification_, act); });
}

}  // namespace beneath::broker
