#pragma once

#include <string>

#include "common/base/error.hpp"

namespace beneath::net {

// Leaves this process, which must have one thread, nothing but IP sockets and the files that a name lookup reads.
Result<> confine_proxy(bool with_seccomp);

// Changes when one of those files is replaced. Landlock's rules stay with the old file, so a process that was confined
// before cannot read the new one.
std::string lookup_files_identity();

}  // namespace beneath::net
