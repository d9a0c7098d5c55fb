#pragma once

#include <cstddef>

namespace beneath {

// How many links the kernel follows in one path.
constexpr std::size_t kMaxLinks = 40;

}  // namespace beneath
