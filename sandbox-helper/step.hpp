#pragma once

#include <string_view>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"
#include "common/base/text.hpp"

namespace beneath {

// Names the step of the confinement in which an error arose.
template <class T>
Result<T> step(std::string_view name, Result<T> result) {
  if (result) return result;
  return fail(Code::sandbox_unavailable, cat("cannot set up the sandbox (", name, "): ", result.error().message));
}

// For a call that returns -1 and sets errno.
inline Result<> checked(long result, std::string_view what) {
  if (result < 0) return fail_errno(what);
  return {};
}

inline Result<Fd> checked_fd(long result, std::string_view what) {
  if (result < 0) return fail_errno(what);
  return Fd(static_cast<int>(result));
}

}  // namespace beneath
