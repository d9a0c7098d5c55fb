#pragma once

#include "common/base/fd.hpp"
#include "common/plan/file_request.hpp"
#include "common/plan/spec.hpp"

namespace beneath {

// Runs outside the sandbox, before each grep or glob. Puts into `request` the ignore files that lie outside the root,
// and returns the repository's index if that does too: send it with the request. Safe for concurrent use.
Fd add_git_view(const Spec& spec, FileRequest& request);

}  // namespace beneath
