#pragma once

#include <linux/landlock.h>

#include <cstdint>

// What Landlock has gained since the oldest headers that we build with.
namespace beneath::landlock {

constexpr std::uint64_t kRefer = 1 << 13;        // ABI 2
constexpr std::uint64_t kTruncate = 1 << 14;     // ABI 3
constexpr std::uint64_t kIoctlDev = 1 << 15;     // ABI 5
constexpr std::uint64_t kResolveUnix = 1 << 16;  // ABI 9

constexpr std::uint64_t kScopeAbstractSockets = 1;  // ABI 6
constexpr std::uint64_t kScopeSignals = 2;          // ABI 6

struct RulesetAttr {
  std::uint64_t handled_access_fs;
  std::uint64_t handled_access_net;
  std::uint64_t scoped;
};

}  // namespace beneath::landlock
