#include "sandbox-helper/broker/listener.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "common/kernel/processors.hpp"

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

int Listener::add_descriptor(std::uint64_t id, int descriptor, bool close_on_exec) const {
  seccomp_notif_addfd request{
      .id = id, .srcfd = static_cast<std::uint32_t>(descriptor), .newfd_flags = close_on_exec ? O_CLOEXEC : 0U};
  return ::ioctl(fd(), SECCOMP_IOCTL_NOTIF_ADDFD, &request);
}

void Listener::answer(std::uint64_t id, CallResult answer, std::optional<pid_t> caller) const {
  if (answer && answer->kind == Reply::Kind::descriptor) {
    // Other wake-ups hand our processor straight over, but this one would go to an idle processor and back, which costs
    // more than creating a file. The caller has its own set again before it has its answer.
    std::optional<Tether> ours;
    std::optional<Tether> theirs;
    if (caller) {
      const int processor = ::sched_getcpu();
      ours.emplace(0, processor);
      theirs.emplace(*caller, processor);
    }
    // Our copy is closed before the caller goes on, or its exec of the file would get ETXTBSY.
    answer = relay(add_descriptor(id, answer->descriptor.get(), answer->close_on_exec));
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
