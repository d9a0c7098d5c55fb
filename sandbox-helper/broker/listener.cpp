#include "sandbox-helper/broker/listener.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>

namespace beneath::broker {

Listener::Listener(Fd fd) : fd_(std::move(fd)) {
  // From Linux 6.6, caller and broker can hand the processor straight to each other.
  constexpr unsigned long kSetFlags = _IOW('!', 4, std::uint64_t);
  constexpr unsigned long kSynchronousWakeUp = 1;
  ::ioctl(fd_.get(), kSetFlags, kSynchronousWakeUp);
}

std::optional<seccomp_notif> Listener::receive() const {
  seccomp_notif call{};
  if (::ioctl(fd(), SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) return std::nullopt;
  return call;
}

bool Listener::is_waiting(std::uint64_t id) const { return ::ioctl(fd(), SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0; }

int Listener::add_descriptor(std::uint64_t id, int descriptor, bool close_on_exec, bool as_answer) const {
  seccomp_notif_addfd request{.id = id,
                              .flags = as_answer ? static_cast<std::uint32_t>(SECCOMP_ADDFD_FLAG_SEND) : 0U,
                              .srcfd = static_cast<std::uint32_t>(descriptor),
                              .newfd_flags = close_on_exec ? O_CLOEXEC : 0U};
  return ::ioctl(fd(), SECCOMP_IOCTL_NOTIF_ADDFD, &request);
}

void Listener::answer(std::uint64_t id, Answer answer) const {
  if (answer && answer->kind == Reply::Kind::descriptor) {
    const bool at_once = !answer->may_be_executed;
    const int number = add_descriptor(id, answer->descriptor.get(), answer->close_on_exec, at_once);
    if (number >= 0 && at_once) return;
    answer = relay(number);
  }
  seccomp_notif_resp response{.id = id};
  if (!answer) {
    response.error = answer.error().error_number != 0 ? -answer.error().error_number : -EIO;
  } else if (answer->kind == Reply::Kind::later) {
    return;
  } else if (answer->kind == Reply::Kind::proceed) {
    response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  } else {
    response.val = answer->value;
  }
  // It fails only if the caller has been killed.
  ::ioctl(fd(), SECCOMP_IOCTL_NOTIF_SEND, &response);
}

}  // namespace beneath::broker
