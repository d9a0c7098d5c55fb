#pragma once

#include <string>

#include "launcher/policy/settings.hpp"

// A sandbox can sway which root the next run infers, so an inferred root must gain nothing by it.
namespace beneath::policy {

// Refuses an inferred root that is a credential store, or that was reached through a planted link.
Result<> check_inferred_root(const Workspace& workspace);

// What `outer`, the settings of `outer_root`, forbids in `root`, which lies below it. Nothing that it grants.
Result<Settings> restrictions_within(const Settings& outer, const std::string& outer_root, const std::string& root);

}  // namespace beneath::policy
