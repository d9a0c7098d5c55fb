#pragma once

#include <array>
#include <mutex>
#include <set>
#include <string>

#include "beneath/policy.hpp"
#include "beneath/tool.hpp"
#include "common/base/error.hpp"

namespace beneath {

// A refusal whose context names the tool, operation, target, root and rule.
Failure refusal(Code code, const Question& act, std::string_view why);
// The refusal for a rule that denies.
Failure denial(const Question& act);

// Settles a rule's objection, and remembers the answers given for a session. Safe for concurrent use.
class Approvals {
 public:
  // A deny is final: nobody is asked, and no remembered answer counts.
  Result<> settle(Decision decision, const Question& question, const CallOptions& options);

 private:
  std::mutex mutex_;
  std::set<std::array<std::string, 4>> remembered_;
};

}  // namespace beneath
