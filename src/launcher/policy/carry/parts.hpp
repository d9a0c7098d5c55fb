#pragma once

#include <span>
#include <string>
#include <vector>

#include "launcher/policy/carry/copies.hpp"

namespace beneath::carry {

// Serves the entries' "../" and "PREFIX/" places where they are. Returns the files that it found above the root.
Result<std::vector<std::string>> serve_in_place(policy::View& view, Listings& listings, std::span<const Entry> entries,
                                                Copies& copies);
// `entry` is the table's for ssh's config.
Result<> add_ssh(policy::View& view, const Entry& entry, Copies& copies);

}  // namespace beneath::carry
