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

// What stands for the id of a request that is too malformed to have one. JSON-RPC asks for null, and MCP followed it
// until 2025-11-25, which leaves the member out. `version` is that of the handshake, if there has been one.
inline std::string unknown_id(std::string_view version) {
  return is_handshake_version(version) && version < "2025-11-25" ? "null" : "";
}

// As a JSON array.
inline std::string version_list() {
  std::string list = cat("[\"", kModernVersion);
  for (const std::string_view version : kHandshakeVersions) list += cat("\",\"", version);
  return list + "\"]";
}

}  // namespace beneath::mcp
