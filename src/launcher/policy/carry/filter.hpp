#pragma once

#include <functional>
#include <string>
#include <vector>

#include "launcher/policy/carry/rule.hpp"
#include "launcher/policy/view.hpp"

namespace beneath::carry {

// What became of a file's settings.
struct Filtered {
  Node kept;
  std::vector<std::string> left_out;  // Their names, fit to be shown.
  std::vector<std::string> wanted;    // Flags without which a setting that was kept cannot work.
};

// For a path from the real home: the path of its copy, or nothing if it is not carried.
using CopyOf = std::function<std::string(std::string_view)>;

// The part of the user's settings that the patterns let in.
Filtered filter(const Node& settings, const Patterns& patterns, policy::View& view, const CopyOf& copy_of);
// The part of the sandbox's earlier copy that outlasts a run.
Node own_part(const Node& earlier, const Patterns& patterns, std::string_view root);

}  // namespace beneath::carry
