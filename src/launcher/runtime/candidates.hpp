#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"

namespace beneath {

// The completions of the last component of `typed`. `open_directory` opens a path, spelled as typed, for reading, and
// so decides what may be listed.
std::vector<std::string> candidates(const std::string& typed,
                                    const std::function<Result<Fd>(const std::string&)>& open_directory);

}  // namespace beneath
