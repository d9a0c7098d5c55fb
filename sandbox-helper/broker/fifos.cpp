#include "sandbox-helper/broker/fifos.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>

#include "common/base/file.hpp"
#include "sandbox-helper/broker/apply.hpp"
#include "sandbox-helper/broker/waits.hpp"

namespace beneath::broker {

// A reader has come for a writer that was killed a moment before. If we closed our end, it would read an end of file
// that no writer sent. So we keep that until another writer has come, or the reader has gone.
void Fifos::stay_for_next_writer(const Fd& opened, const Writers& writers, std::size_t served_before) {
  const Fd watch(::inotify_init1(IN_CLOEXEC));
  if (::inotify_add_watch(watch.get(), path_of_fd(opened.get()).c_str(), IN_CLOSE_WRITE) < 0) return;
  std::array<pollfd, 2> ends{{{watch.get(), POLLIN, 0}, {opened.get(), 0, 0}}};
  const auto is_alone = [&] {
    const std::lock_guard lock(mutex_);
    return writers.served == served_before;
  };
  // One that was waiting beside ours may have come and gone before the watch began.
  constexpr int kMilliseconds = 20;
  while (is_alone() && ::poll(ends.data(), ends.size(), kMilliseconds) == 0) continue;
}

CallResult Fifos::open(TrappedCall& call, int fifo, int flags) {
  const auto attempt = [&] { return reopen(fifo, flags); };
  const bool writes = (flags & O_ACCMODE) == O_WRONLY;
  if ((flags & O_ACCMODE) == O_RDONLY && (flags & O_NONBLOCK) == 0) return call.wait_as_caller(attempt);

  const FileId id = id_of(status_of(fifo).value_or(Status{}));
  std::unique_lock lock(mutex_);
  Writers& writers = writers_[id];
  ++writers.users;
  const std::size_t served_before = writers.served;
  lock.unlock();
  const bool waits = writes && (flags & O_NONBLOCK) == 0;
  CallResult result = waits ? call.wait_as_caller(attempt) : call.as_caller(attempt);
  const bool killed = waits && result && (PendingSignals(call.tid()).fatal || !call.is_waiting());
  if (killed) {
    call.answer(error(EINTR));
    stay_for_next_writer(result->descriptor, writers, served_before);
  }
  lock.lock();
  if (result && !killed && (flags & O_ACCMODE) != O_RDONLY) ++writers.served;
  if (--writers.users == 0) writers_.erase(id);
  return result;
}

}  // namespace beneath::broker
