#include "common/net/switchboard.hpp"

#include <sys/socket.h>

#include <array>

namespace beneath::net {

Result<Channel> place_call(const Channel& switchboard, std::string_view message, std::span<const int> descriptors) {
  auto [ours, theirs] = TRY(Channel::make_pair());
  TRY(ours.send_bytes(message, descriptors));
  TRY(switchboard.send_bytes("", std::array{theirs.fd()}));
  return std::move(ours);
}

Result<Channel> pick_up(const Fd& switchboard) {
  std::uint32_t empty_frame = 0;
  iovec data{&empty_frame, sizeof empty_frame};
  alignas(cmsghdr) std::array<char, CMSG_LEN(sizeof(int))> control{};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  if (TEMP_FAILURE_RETRY(::recvmsg(switchboard.get(), &header, MSG_CMSG_CLOEXEC)) <= 0) {
    return fail(Code::helper_failed, "nobody is calling");
  }
  int line = -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header)) std::memcpy(&line, CMSG_DATA(rights), sizeof line);
  return Channel(Fd(line));
}

}  // namespace beneath::net
