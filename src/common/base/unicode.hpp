#pragma once

#include <string>
#include <string_view>

namespace beneath {

bool is_ascii(std::string_view text);
// In Unicode's form NFC, in which two spellings of the same letters are equal. A component that is not UTF-8 stays as
// it is.
std::string composed(std::string_view path);

}  // namespace beneath
