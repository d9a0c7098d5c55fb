#include "common/base/channel.hpp"

#include <sys/socket.h>

#include <array>

#include "common/base/text.hpp"

namespace beneath {
namespace {

struct alignas(cmsghdr) Control : std::array<char, CMSG_SPACE(Channel::kMaxDescriptors * sizeof(int))> {};

Failure broken(ssize_t count) {
  const bool closed = count == 0 || errno == EPIPE || errno == ECONNRESET;
  return fail(Code::helper_failed, closed ? "the other process has ended" : cat("socket: ", std::strerror(errno)));
}

Result<> receive_exactly(int socket, void* into, std::size_t size, std::vector<Fd>& descriptors) {
  iovec rest{into, size};
  while (rest.iov_len > 0) {
    Control control;
    msghdr header{.msg_iov = &rest, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    const ssize_t count = TEMP_FAILURE_RETRY(::recvmsg(socket, &header, MSG_CMSG_CLOEXEC));
    if (count <= 0) return broken(count);
    const cmsghdr* rights = CMSG_FIRSTHDR(&header);
    if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
      for (std::size_t offset = 0; CMSG_LEN(offset) < rights->cmsg_len; offset += sizeof(int)) {
        int fd = -1;
        std::memcpy(&fd, CMSG_DATA(rights) + offset, sizeof fd);
        descriptors.emplace_back(fd);
      }
    }
    if ((header.msg_flags & MSG_CTRUNC) != 0 || descriptors.size() > Channel::kMaxDescriptors) {
      return fail(Code::helper_failed, "too many open files to receive a descriptor");
    }
    rest = {static_cast<char*>(rest.iov_base) + count, rest.iov_len - static_cast<std::size_t>(count)};
  }
  return {};
}

}  // namespace

Result<std::pair<Channel, Channel>> Channel::make_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return fail_errno("socketpair");
  return std::pair(Channel(Fd(ends[0])), Channel(Fd(ends[1])));
}

Result<> Channel::send_bytes(std::string_view bytes, std::span<const int> descriptors) const {
  if (bytes.size() > kMaxMessage || descriptors.size() > kMaxDescriptors) {
    return fail(Code::too_large, "the message is too large to send");
  }
  const std::string frame = wire::encode(static_cast<std::uint32_t>(bytes.size())).append(bytes);
  iovec rest{const_cast<char*>(frame.data()), frame.size()};
  msghdr header{.msg_iov = &rest, .msg_iovlen = 1};
  Control control{};
  if (!descriptors.empty()) {
    header.msg_control = control.data();
    header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  while (rest.iov_len > 0) {
    const ssize_t count = TEMP_FAILURE_RETRY(::sendmsg(fd(), &header, MSG_NOSIGNAL));
    if (count <= 0) return broken(count);
    rest = {static_cast<char*>(rest.iov_base) + count, rest.iov_len - static_cast<std::size_t>(count)};
    header.msg_control = nullptr;
    header.msg_controllen = 0;
  }
  return {};
}

Result<std::string> Channel::receive_bytes(std::vector<Fd>* descriptors) const {
  std::vector<Fd> received;
  std::uint32_t size = 0;
  TRY(receive_exactly(fd(), &size, sizeof size, received));
  if (size > kMaxMessage) return fail(Code::helper_failed, "an oversized message arrived");
  std::string bytes(size, '\0');
  TRY(receive_exactly(fd(), bytes.data(), size, received));
  if (descriptors != nullptr) *descriptors = std::move(received);
  return bytes;
}

}  // namespace beneath
