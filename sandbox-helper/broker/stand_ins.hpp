#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sandbox-helper/broker/context.hpp"
#include "sandbox-helper/broker/locate.hpp"

namespace beneath::broker {

// Files that programs find by a fixed path, and may read only as a cleaned copy. Where no mount view can show that
// copy, every open for reading is trapped, and these are answered from memory.
class StandIns {
 public:
  explicit StandIns(const Context& context);

  // A quick test, by the last component alone.
  bool may_be_named_by(std::string_view text) const;
  // Nothing for any other file.
  std::optional<CallResult> open(const Location& location, int flags) const;

 private:
  std::set<std::string, std::less<>> names_;
  std::vector<std::pair<std::string, std::string_view>> contents_;  // By the path with no links in it.
};

}  // namespace beneath::broker
