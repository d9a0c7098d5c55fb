#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "common/base/error.hpp"

namespace beneath {

// Runs `body` in a child that borrows this process's memory, as vfork does, and returns once the child has exec'd or
// ended. Nothing is copied, and the child reports by writing to our variables. It starts with all signals blocked,
// and may allocate only if this process has no other thread. `flags` are further ones for clone.
Result<pid_t> start_shared_child(const std::function<int()>& body, int flags = 0, int* pidfd = nullptr);

// The null-terminated list that exec takes. It points into `words`.
std::vector<char*> exec_list(const std::vector<std::string>& words);

}  // namespace beneath
