#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "launcher/policy/view.hpp"

// The user's settings carry over into the sandbox, as fresh copies that hold no credentials.
namespace beneath::carry {

// Those of package managers, ssh and editors.
Result<> add_tools_settings(policy::View& view);
Result<> add_agents_settings(policy::View& view, const AgentSetup& agent, bool has_login);

// For a profile's "carry": the entries of a built-in table, or one entry of its own.
Result<std::vector<CarryEntry>> built_in_table(std::string_view name);
Result<> check_entry(const CarryEntry& entry);

}  // namespace beneath::carry
