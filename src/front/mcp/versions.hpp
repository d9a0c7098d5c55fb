#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "common/base/text.hpp"

namespace beneath::mcp {

constexpr std::string_view kModernVersion = "2026-07-28";
// The latest first.
constexpr auto kHandshakeVersions =
    std::to_array<std::string_view>({"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"});

inline bool is_handshake_version(std::string_view version) {
  return std::ranges::count(kHandshakeVersions, version) > 0;
}

// As a JSON array.
inline std::string version_list() {
  std::string list = cat("[\"", kModernVersion);
  for (const std::string_view version : kHandshakeVersions) list += cat("\",\"", version);
  return list + "\"]";
}

}  // namespace beneath::mcp
