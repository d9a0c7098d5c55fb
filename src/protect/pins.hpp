#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "protect/protection.hpp"

namespace beneath {

// A path that is protected for where it is, whether or not it exists.
struct Pin {
  std::string path;
  std::string_view rule;
  bool whole_tree = true;
};

// A path that a config gives from the top of whichever checkout git is working on.
struct RelativePin {
  std::string path;                  // "." if it climbs out, so that no checkout can be without it.
  bool in_every_repository = false;  // The user's global config names it.
};

struct Pins {
  std::vector<Pin> list;
  std::vector<RelativePin> relative;
  std::string claude_dir;  // Where .claude leads; its settings*.json are protected.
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
