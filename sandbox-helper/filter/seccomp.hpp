#pragma once

#include <linux/filter.h>

#include <span>
#include <string>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"
#include "common/plan/plan.hpp"

namespace beneath {

std::span<const sock_filter> filter_program(unsigned variant);
unsigned filter_variant(const Plan& plan, const Host& host, bool for_worker = false);

// Binds the calling thread and what it starts. Returns the listener if one is asked for.
Result<Fd> load_filter(std::span<const sock_filter> program, bool with_listener);

}  // namespace beneath
