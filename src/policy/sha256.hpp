#pragma once

#include <string>
#include <string_view>

namespace beneath::policy {

// FIPS 180-4. Written out because a crypto library's start-up costs more than all of a run's policy.
std::string sha256_hex(std::string_view bytes);

}  // namespace beneath::policy
