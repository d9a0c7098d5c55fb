#pragma once

#include <string_view>

#include "common/protect/scanner.hpp"

namespace beneath {

// Whether all that a command has put at the path was judged, so that what is there can pass for the user's. A name can
// be protected without that: a command can bring protection over a file that it has written, and take it away again.
bool was_always_guarded(const Table& table, std::string_view path);
// The same, once the checkouts on its way are in the table.
bool was_always_guarded(Scanner& scanner, std::string_view path);

}  // namespace beneath
