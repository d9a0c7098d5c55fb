#pragma once

#include "common/base/channel.hpp"

// A switchboard is a channel that carries nothing but new channels, one for each call. Like a listener it can be shared
// by any number of threads and processes, and one that dies in the middle of a call harms no other.
namespace beneath::net {

Result<Channel> place_call(const Channel& switchboard);
// The far end of the next call.
Result<Channel> pick_up(const Channel& switchboard);

}  // namespace beneath::net
