#pragma once

#include <span>
#include <string_view>

namespace beneath::fuzz {

// Feeds any bytes to a parser, and throws if the result breaks one of the parser's promises.
struct Target {
  std::string_view name;  // Also its folder under corpus/.
  void (*run)(std::string_view input);
};

std::span<const Target> targets();

}  // namespace beneath::fuzz
