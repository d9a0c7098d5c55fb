#pragma once

#include <cerrno>
#include <string>
#include <string_view>
#include <utility>

#include "beneath/error.hpp"

namespace beneath {

using Failure = tl::unexpected<Error>;

// Cold, so that the code for failures is gathered away from the pages that a run touches.
[[gnu::cold]] Failure fail(Code code, std::string message);
// "WHAT: strerror", with the code that fits the errno value.
[[gnu::cold]] Failure fail_errno(std::string_view what, int error_number = errno);
[[gnu::cold]] Failure pass_on(Error& error);
Code code_of_errno(int error_number);
constexpr Code wire_last(Code /*tag*/) { return Code::io_error; }

}  // namespace beneath

// Yields the value of a Result, or returns its error from the enclosing function. Not within a braced
// initializer: GCC would not destroy the members before it.
#define TRY(...)                                          \
  __extension__({                                         \
    auto&& tried = (__VA_ARGS__);                         \
    if (!tried) return ::beneath::pass_on(tried.error()); \
    ::beneath::take_value(tried);                         \
  })

namespace beneath {
template <class T, class E>
T take_value(tl::expected<T, E>& result) {
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}
}  // namespace beneath
