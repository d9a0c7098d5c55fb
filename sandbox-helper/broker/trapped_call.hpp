#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "sandbox-helper/broker/listener.hpp"
#include "sandbox-helper/broker/tracer.hpp"

namespace beneath::broker {

class OwnDomains;
class Servers;
class Tethers;
class Waits;

// What the calls of one job share.
struct CallServices {
  const Listener& listener;
  Servers& servers;
  Waits& waits;
  Tracer& tracer;
  OwnDomains& own_domains;
  Tethers& tethers;
};

// One trapped call, and the way into the thread that made it. Whatever is read from its memory is a copy, read once.
class TrappedCall {
 public:
  TrappedCall(const seccomp_notif& notification, const CallServices& services)
      : notification_(notification), services_(services) {}

  std::uint64_t id() const { return notification_.id; }
  int number() const { return notification_.data.nr; }
  pid_t tid() const { return static_cast<pid_t>(notification_.pid); }
  std::uint64_t wide(int index) const { return notification_.data.args[index]; }
  int arg(int index) const { return static_cast<int>(wide(index)); }
  // False once the caller has been killed.
  bool is_waiting() const { return services_.listener.is_waiting(id()); }
  Tracer& tracer() const { return services_.tracer; }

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
  // As open(2) takes them, with O_CLOEXEC.
  Result<int> flags_of(int fd);
  // The very same open file, by pidfd_getfd.
  Result<Fd> borrow(int fd);

  // As it is at this call.
  struct State {
    pid_t process = 0;
    mode_t umask = 0;
    std::uint64_t descriptor_slots = 0;  // All its descriptors are below this.
    bool only_thread = false;
  };
  Result<State> state();
  Result<pid_t> process();
  // EMFILE unless the caller has room for this many more.
  Result<> require_free_descriptors(std::uint64_t count = 1);

  // Puts a copy among the caller's descriptors, and returns its number. The call goes on.
  CallResult give(int descriptor, bool close_on_exec);
  // Puts a copy in the place of its descriptor `fd`.
  CallResult replace(int fd, int descriptor);
  // Lets the caller go on. Only the first answer counts.
  void answer(CallResult result);

  // Ahead of slow work: has another thread serve the other callers.
  void make_way() const;
  bool has_own_domain() const;
  // Runs `act` under the Landlock domain that the caller has entered by itself, if it has.
  CallResult as_caller(const std::function<CallResult()>& act);
  // The same for an act that may wait for as long as it likes, and that a signal to the caller interrupts.
  CallResult wait_as_caller(const std::function<CallResult()>& act);

 private:
  struct Thread;
  Thread* remembered() const;
  Result<Thread*> thread();

  const seccomp_notif& notification_;
  const CallServices& services_;
  Thread* thread_ = nullptr;
  std::optional<State> state_;
  bool answered_ = false;
};

}  // namespace beneath::broker
