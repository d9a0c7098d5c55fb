#include "common/net/switchboard.hpp"

#include <array>

namespace beneath::net {

Result<Channel> place_call(const Channel& switchboard) {
  auto [ours, theirs] = TRY(Channel::make_pair());
  TRY(switchboard.send_bytes("", std::array{theirs.fd()}));
  return std::move(ours);
}

Result<Channel> pick_up(const Channel& switchboard) {
  std::vector<Fd> ends;
  TRY(switchboard.receive_bytes(&ends));
  if (ends.size() != 1) return fail(Code::helper_failed, "a call came without a channel");
  return Channel(std::move(ends[0]));
}

}  // namespace beneath::net
