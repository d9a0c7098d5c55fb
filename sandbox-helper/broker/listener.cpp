#include "sandbox-helper/broker/listener.hpp"

#include <fcntl.h>
#include <poll.h>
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

bool Listener::is_deserted() const {
  pollfd state{fd(), 0, 0};
  return ::poll(&state, 1, 0) > 0 && (state.revents & POLLHUP) != 0;
}

bool Listener::is_waiting(std::uint64_t id) const {
  return TEMP_FAILURE_RETRY(::ioctl(fd(), SECCOMP_IOCTL_NOTIF_ID_VALID, &id)) == 0;
}

int Listener::add_descriptor(std::uint64_t id, int descriptor, bool close_on_exec,
                             std::optional<int> in_place_of) const {
  seccomp_notif_addfd request{.id = id,
                              .flags = in_place_of ? std::uint32_t{SECCOMP_ADDFD_FLAG_SETFD} : 0U,
                              .srcfd = static_cast<std::uint32_t>(descriptor),
                              .newfd = static_cast<std::uint32_t>(in_place_of.value_or(0)),
                              .newfd_flags = close_on_exec ? O_CLOEXEC : 0U};
  return static_cast<int>(TEMP_FAILURE_RETRY(::ioctl(fd(), SECCOMP_IOCTL_NOTIF_ADDFD, &request)));
}

void Listener::answer(std::uint64_t id, const CallResult& result) const {
  seccomp_notif_resp response{.id = id};
  if (!result) {
    response.error = result.error().error_number != 0 ? -result.error().error_number : -EIO;
  } else if (result->proceeds()) {
    response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  } else {
    response.val = result->value;
  }
  // It fails only if the caller has been killed.
  TEMP_FAILURE_RETRY(::ioctl(fd(), SECCOMP_IOCTL_NOTIF_SEND, &response));
}

}  // namespace beneath::broker
