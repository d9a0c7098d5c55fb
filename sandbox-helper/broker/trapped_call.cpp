#include "sandbox-helper/broker/trapped_call.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <array>
#include <climits>
#include <cstring>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath::broker {
namespace {

constexpr std::size_t kMaxThreads = 32;
constexpr std::size_t kSmallestPage = 4096;

std::string entry_for(int fd) { return fd == AT_FDCWD ? "cwd" : cat("fd/", fd); }

template <class T>
Result<T> missing_is_bad_descriptor(Result<T> result) {
  if (!result && result.error().error_number == ENOENT) return error(EBADF);
  return result;
}

}  // namespace

Result<> TrappedCall::read(std::uint64_t address, void* into, std::size_t size) const {
  const iovec ours{into, size};
  const iovec theirs{reinterpret_cast<void*>(address), size};
  const ssize_t count = ::process_vm_readv(tid(), &ours, 1, &theirs, 1, 0);
  if (count < 0) return error(errno);
  if (static_cast<std::size_t>(count) != size) return error(EFAULT);
  // Had the caller died, these bytes could be a stranger's.
  if (!listener_.is_waiting(id())) return error(ESRCH);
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
  if (!listener_.is_waiting(id())) return error(ESRCH);
  if (::process_vm_writev(tid(), &ours, 1, &theirs, 1, 0) != static_cast<ssize_t>(size)) return error(EFAULT);
  return {};
}

Result<Thread*> TrappedCall::thread() {
  if (thread_ != nullptr) return thread_;
  Thread* known = remembered();
  // A lookup in the directory fails once its thread has gone.
  if (known != nullptr && ::faccessat(known->proc.get(), "fd", F_OK, 0) == 0) return thread_ = known;
  Fd proc = TRY(open_at(AT_FDCWD, cat("/proc/", tid()), O_PATH | O_DIRECTORY));
  if (!listener_.is_waiting(id())) return error(ESRCH);
  if (threads_.size() >= kMaxThreads) threads_.clear();
  return thread_ = &(threads_[tid()] = Thread{std::move(proc)});
}

Result<Thread*> TrappedCall::known_thread() {
  Thread* caller = TRY(thread());
  if (caller->process != 0) return caller;
  const std::string status = TRY(read_file(caller->proc.get(), "status", 1 << 20));
  const auto process = parse_number<pid_t>(proc_field(status, "Tgid"));
  const auto mask = parse_number<mode_t>(proc_field(status, "Umask"), 8);
  if (!process || !mask) return error(ESRCH);
  caller->process = *process;
  caller->umask = *mask;
  return caller;
}

Thread* TrappedCall::remembered() const {
  const auto known = threads_.find(tid());
  return known == threads_.end() ? nullptr : &known->second;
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
  const auto copy_from = [fd](const Thread& owner) {
    return Fd(static_cast<int>(::syscall(SYS_pidfd_getfd, owner.pidfd.get(), fd, 0)));
  };
  if (const Thread* known = remembered(); known != nullptr && known->process == tid() && known->pidfd) {
    if (Fd copy = copy_from(*known)) return copy;
  }
  Thread* caller = TRY(known_thread());
  if (!caller->pidfd) {
    // Before Linux 6.9 only a whole process has a pidfd, which fails once its first thread has exited.
    constexpr int kThreadPidfd = O_EXCL;
    caller->pidfd.reset(static_cast<int>(::syscall(SYS_pidfd_open, tid(), kThreadPidfd)));
    if (!caller->pidfd) caller->pidfd.reset(static_cast<int>(::syscall(SYS_pidfd_open, caller->process, 0)));
    if (!listener_.is_waiting(id())) return error(ESRCH);
  }
  Fd copy = copy_from(*caller);
  if (!copy) return error(errno);
  return copy;
}

Result<pid_t> TrappedCall::process() { return TRY(known_thread())->process; }

Result<> TrappedCall::assume_umask() {
  ::umask(TRY(known_thread())->umask);
  return {};
}

void TrappedCall::note_umask(mode_t mask) {
  const auto changed = process();
  if (!changed) return;
  for (auto& [tid, other] : threads_) {
    if (other.process == *changed) other.umask = mask & 0777;
  }
}

}  // namespace beneath::broker
