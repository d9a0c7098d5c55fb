#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <cstdint>
#include <span>

namespace beneath {

// The action that the kernel would take for `call`. An instruction that our filters never use gives kUnknownAction.
std::uint32_t evaluate_filter(std::span<const sock_filter> program, const seccomp_data& call);
constexpr std::uint32_t kUnknownAction = ~0U;

}  // namespace beneath
