#pragma once

#include <functional>

#include "sandbox-helper/executor/place.hpp"

namespace beneath::executor {

// Writes a file's whole new content to the descriptor that it is given.
using Fill = std::function<Result<>(int fd)>;

// A network filesystem reports a full disk only on close. This closes a copy of `fd`, which keeps its lock.
Result<> flush(int fd, const std::string& path);

// Has `fill` write over `file`, which is what `place` names and is open for writing at its start. The old content is
// copied aside first, and put back if anything fails. A kill leaves that copy beside the file.
Result<> write_in_place(const Place& place, const OpenFile& file, const Fill& fill);

}  // namespace beneath::executor
