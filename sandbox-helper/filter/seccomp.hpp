#pragma once

#include <linux/filter.h>

#include <span>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"
#include "common/plan/plan.hpp"

namespace beneath {

std::span<const sock_filter> filter_program(unsigned variant);
unsigned filter_variant(const Plan& plan, const Host& host);

struct JobTraits {
  bool is_worker = false;
  bool has_file_as_stream = false;
  bool has_stand_ins = false;
  bool has_host_grants = false;
};
// The program for the plan, with just the traps that this job needs.
std::vector<sock_filter> command_filter(const Plan& plan, const Host& host, const JobTraits& job);
// Binds all the threads of this process.
Result<> load_supervisor_filter();

// Binds the calling thread and what it starts. Returns the listener if one is asked for.
Result<Fd> load_filter(std::span<const sock_filter> program, bool with_listener);

}  // namespace beneath
