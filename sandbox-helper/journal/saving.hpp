#pragma once

#include "common/journal/state.hpp"
#include "sandbox-helper/broker/mutation.hpp"

// Getting hold of what a file holds.
namespace beneath::journal {

// For reading if it is a file or a directory that is ours or open to us, whatever its mode. Else with O_PATH.
struct Opened {
  Fd file;
  State state;
};
Opened open_and_describe(const broker::Entry& entry);

// Gives the file a second name in `directory`, so that it outlasts its removal. False if the filesystem does not allow
// it.
bool keep_original(const Places& places, const broker::Entry& entry, int directory, const std::string& name);
// Shares the blocks where the filesystem can, and keeps holes. Gives up once `is_wanted` says no.
Result<> copy_bytes(int from, int to, const std::function<bool()>& is_wanted);
Result<> keep_copy(int file, int directory, const std::string& name, const std::function<bool()>& is_wanted);
// The directory that holds `path`, on the host's own mount, which the store may share.
Fd open_parent_on_host(const Places& places, const std::string& path);

}  // namespace beneath::journal
