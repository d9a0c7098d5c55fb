#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "sandbox-helper/broker/listener.hpp"

namespace beneath::broker {

// What is remembered of a thread between its calls. `proc` stops working when the thread ends, so nothing here can be
// mistaken for a later thread with the same id.
struct Thread {
  Fd proc;
  Fd pidfd;
  pid_t process = 0;  // 0 until its status has been read.
  mode_t umask = 0;
};
using Threads = std::unordered_map<pid_t, Thread>;

// One trapped call, and the way into the thread that made it. Whatever is read from its memory is a copy, read once.
class TrappedCall {
 public:
  TrappedCall(const seccomp_notif& notification, const Listener& listener, Threads& threads)
      : notification_(notification), listener_(listener), threads_(threads) {}

  std::uint64_t id() const { return notification_.id; }
  int number() const { return notification_.data.nr; }
  pid_t tid() const { return static_cast<pid_t>(notification_.pid); }
  std::uint64_t wide(int index) const { return notification_.data.args[index]; }
  int arg(int index) const { return static_cast<int>(wide(index)); }

  Result<> read(std::uint64_t address, void* into, std::size_t size) const;
  template <class T>
  Result<T> read(std::uint64_t address) const {
    T value{};
    TRY(read(address, &value, sizeof value));
    return value;
  }
  // ENAMETOOLONG if it does not end within PATH_MAX.
  Result<std::string> read_text(std::uint64_t address) const;
  Result<> write(std::uint64_t address, const void* from, std::size_t size) const;

  // For a descriptor of the caller, or AT_FDCWD: what the kernel calls it, and an O_PATH descriptor for the same.
  Result<std::string> name_of(int fd);
  Result<Fd> open_place(int fd);
  // EBADF unless the descriptor is open, and for more than O_PATH.
  Result<> require_open(int fd);
  // The very same open file, by pidfd_getfd.
  Result<Fd> borrow(int fd);

  Result<pid_t> process();
  // Makes the caller's umask ours, so that the kernel applies it, or a default ACL, as it would have.
  Result<> assume_umask();
  void note_umask(mode_t mask);

 private:
  Thread* remembered() const;
  Result<Thread*> thread();
  Result<Thread*> known_thread();

  const seccomp_notif& notification_;
  const Listener& listener_;
  Threads& threads_;
  Thread* thread_ = nullptr;
};

}  // namespace beneath::broker
