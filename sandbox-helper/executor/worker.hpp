#pragma once

#include "common/base/channel.hpp"

namespace beneath {

// The main loop of the confined worker: answers file-tool requests on `channel` until it closes. `root` is an O_PATH
// descriptor; nothing but the root can be opened, /proc included. Returns the exit code.
int serve_file_tools(Channel channel, int root);

}  // namespace beneath
