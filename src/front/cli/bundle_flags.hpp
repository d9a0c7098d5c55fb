#pragma once

#include "beneath/bundle.hpp"
#include "launcher/policy/settings.hpp"

namespace beneath::cli {

inline BundleOptions bundle_options(const PolicyFlags& flags) {
  return {.root = flags.root, .policy = flags.policy, .policy_files = flags.policy_files};
}

}  // namespace beneath::cli
