#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "common/protect/protection.hpp"

namespace beneath {

// A path that is protected for where it is, whether or not it exists.
struct Pin {
  std::string path;
  std::string_view rule;
  bool whole_tree = true;
};

struct Pins {
  std::vector<Pin> list;
  // A relative path in a config means another file in each checkout, and `git status` at the root runs in every
  // checkout that the index names. These say which kinds of program are named so.
  bool relative_hooks = false;
  bool relative_filters = false;  // Or a file monitor.
  std::string claude_dir;         // Where .claude leads; its settings*.json are protected.
};

constexpr std::string_view kAutoRunRule = "the user's own programs run what this file says";
constexpr std::string_view kHookRule = "git runs its hooks unconfined";
constexpr std::string_view kConfigRule = "git's config can name programs to run";
constexpr std::string_view kPointerRule = "it would redirect git to other hooks and config";
constexpr std::string_view kUserRule = "it is protected by the policy";

// The root's list, what the policy adds, and what the repository's config names now; with each, the links on its way.
// Fails if that config cannot be understood.
Result<Pins> find_pins(const Protection& protection);

}  // namespace beneath
