#pragma once

#include <linux/seccomp.h>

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
    later,  // A background thread will answer.
  };
  Kind kind = Kind::value;
  std::int64_t value = 0;
  Fd descriptor;
  bool close_on_exec = false;
};

// An error's `error_number` is what the caller gets.
using CallResult = Result<Reply>;

inline CallResult proceed() { return Reply{Reply::Kind::proceed}; }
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

  // Nothing if the call was interrupted before we had it.
  std::optional<seccomp_notif> receive() const;
  // Whether the caller still waits, and so whether its id still means it.
  bool is_waiting(std::uint64_t id) const;
  // If `caller` is given, that thread is kept on our processor while it takes a descriptor.
  void answer(std::uint64_t id, CallResult answer, std::optional<pid_t> caller = std::nullopt) const;
  // Its number in the caller, or -1.
  int add_descriptor(std::uint64_t id, int descriptor, bool close_on_exec) const;

 private:
  Fd fd_;
};

}  // namespace beneath::broker
