#include "launcher/gateway/approvals.hpp"

#include "common/base/text.hpp"

namespace beneath {

Failure refusal(Code code, const Question& act, std::string_view why) {
  const std::string target(clip(act.target, 4096));
  return Failure(Error{
      code,
      cat(act.tool, " may not ", act.action, " '", target, "': ", why, " (", act.rule, ")"),
      {{"tool", act.tool}, {"operation", act.action}, {"target", target}, {"root", act.root}, {"rule", act.rule}}});
}

Failure denial(const Question& act) { return refusal(Code::permission_denied, act, "the user's rules deny it"); }

Result<> Approvals::settle(Decision decision, const Question& question, const CallOptions& options) {
  if (decision == Decision::deny) return denial(question);
  const std::array key{options.session, question.tool, question.action, question.target};
  if (const std::lock_guard lock(mutex_); remembered_.contains(key)) return {};

  switch (options.ask ? options.ask(question) : Answer::unanswered) {
    case Answer::allow_for_session: {
      const std::lock_guard lock(mutex_);
      remembered_.insert(key);
      return {};
    }
    case Answer::allow_once:
      return {};
    case Answer::deny:
      return refusal(Code::permission_denied, question, "the user declined");
    case Answer::unanswered:
      break;
  }
  return refusal(Code::approval_required, question, "it needs the user's approval, and none was given");
}

}  // namespace beneath
