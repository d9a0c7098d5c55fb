#pragma once

#include <linux/seccomp.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"

namespace beneath::broker {

struct Reply {
  enum class Kind : std::uint8_t {
    value,
    descriptor,
    // The kernel runs the call with whatever its pointers hold by then. Right only where it would refuse any harm.
    proceed,
    // The same for a call that may then wait, so that a signal is to interrupt it.
    proceed_to_wait,
  };
  Kind kind = Kind::value;
  std::int64_t value = 0;
  Fd descriptor;
  bool close_on_exec = false;

  bool proceeds() const { return kind >= Kind::proceed; }
};
// An error's `error_number` is what the caller gets.
using CallResult = Result<Reply>;

// The kernel's own errno values. It acts on them only for a thread that has a signal to take or a tracer to stop for.
constexpr int kRestartIfAsked = 512;      // EINTR if the handler lacks SA_RESTART.
constexpr int kRestartAlways = 513;       // After the handler, the call is made again.
constexpr int kRestartIfUnhandled = 514;  // EINTR if there is a handler.

inline CallResult proceed(bool may_wait = false) {
  return Reply{may_wait ? Reply::Kind::proceed_to_wait : Reply::Kind::proceed};
}
inline Failure error(int error_number) { return Failure(Error{.error_number = error_number}); }
// Passes on the result of a call that the broker has just made.
inline CallResult relay(long result) {
  if (result < 0) return error(errno);
  return Reply{Reply::Kind::value, result};
}
inline CallResult hand_over(Fd descriptor, bool close_on_exec) {
  if (!descriptor) return error(errno);
  return Reply{Reply::Kind::descriptor, 0, std::move(descriptor), close_on_exec};
}

// The seccomp notification descriptor. Safe for concurrent use.
class Listener {
 public:
  explicit Listener(Fd fd);
  int fd() const { return fd_.get(); }

  // Waits for a call. Nothing if it was withdrawn before we had it, or if we were interrupted.
  std::optional<seccomp_notif> receive() const;
  // Whether no process is left that could make a call.
  bool is_deserted() const;
  // Whether the caller still waits, and so whether its id still means it.
  bool is_waiting(std::uint64_t id) const;
  // For any result but a descriptor.
  void answer(std::uint64_t id, const CallResult& result) const;
  // Its number in the caller, or -1.
  int add_descriptor(std::uint64_t id, int descriptor, bool close_on_exec, std::optional<int> in_place_of = {}) const;

 private:
  Fd fd_;
};

}  // namespace beneath::broker
