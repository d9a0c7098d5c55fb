#include "common/net/interfaces.hpp"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>

#include <algorithm>

#include "common/base/fd.hpp"
#include "common/net/sockets.hpp"

namespace beneath::net {
namespace {

template <class Body>
Result<> ask_kernel(const Fd& socket, std::uint16_t type, std::uint16_t flags, const Body& body) {
  const struct {
    nlmsghdr header;
    Body body;
  } request{{sizeof request, type, static_cast<std::uint16_t>(NLM_F_REQUEST | NLM_F_ACK | flags)}, body};
  struct {
    nlmsghdr header;
    nlmsgerr body;
  } answer{};
  if (::send(socket.get(), &request, sizeof request, 0) < 0 || ::recv(socket.get(), &answer, sizeof answer, 0) < 0) {
    return fail_errno("netlink");
  }
  if (answer.body.error != 0) return fail_errno("cannot set up the loopback device", -answer.body.error);
  return {};
}

}  // namespace

Result<> add_to_loopback(const Address& address) {
  const Fd socket(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  if (!socket) return fail_errno("netlink");
  TRY(ask_kernel(socket, RTM_NEWLINK, 0,
                 ifinfomsg{.ifi_index = kLoopbackDevice, .ifi_flags = IFF_UP, .ifi_change = IFF_UP}));
  const std::uint8_t size = address.is_v4() ? 4 : 16;
  struct {
    ifaddrmsg kind;
    rtattr attribute;
    std::array<std::uint8_t, 16> bytes;
  } entry{{static_cast<std::uint8_t>(address.is_v4() ? AF_INET : AF_INET6), static_cast<std::uint8_t>(8 * size),
           IFA_F_NODAD, RT_SCOPE_UNIVERSE, kLoopbackDevice},
          {static_cast<std::uint16_t>(RTA_LENGTH(16)), IFA_LOCAL}};
  std::copy(address.bytes.end() - size, address.bytes.end(), entry.bytes.begin());
  return ask_kernel(socket, RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, entry);
}

}  // namespace beneath::net
