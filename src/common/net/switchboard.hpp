#pragma once

#include "common/base/channel.hpp"

// A switchboard is a channel that carries nothing but new channels, one for each call. Like a listener it can be shared
// by any number of threads and processes, and one that dies in the middle of a call harms no other.
namespace beneath::net {

// The first message is in the new channel before that is passed on, so whoever picks it up never waits for it.
Result<Channel> place_call(const Channel& switchboard, std::string_view message, std::span<const int> descriptors = {});
// The far end of the next call; empty if no descriptor was free for it. Fails if there is no call to wait for.
Result<Channel> pick_up(const Fd& switchboard);

}  // namespace beneath::net
