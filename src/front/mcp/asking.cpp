#include "front/mcp/asking.hpp"

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace beneath::mcp {

Answer Elicitations::ask(const Question& question, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const std::string id = cat("\"approval-", ++last_id_, '"');
  const auto slot = open_.try_emplace(id).first;
  lock.unlock();
  transport_.send(request(id, approval_request(question)));
  lock.lock();
  answered_.wait(lock, stop, [&] { return slot->second.has_value(); });
  const std::optional<Answer> answer = slot->second;
  open_.erase(slot);
  lock.unlock();
  if (!answer) transport_.send(cancellation(id));
  return answer.value_or(Answer::unanswered);
}

void Elicitations::deliver(const Message& response) {
  const std::lock_guard lock(mutex_);
  if (const auto slot = open_.find(response.id); slot != open_.end()) slot->second = response.reply.approval;
  answered_.notify_all();
}

std::string Rounds::suspend(State state) {
  const std::lock_guard lock(mutex_);
  if (suspended_.size() == kMaxSuspended) suspended_.pop_front();
  return suspended_.emplace_back(random_name(32), std::move(state)).first;
}

std::optional<Rounds::State> Rounds::resume(const std::string& token, const std::optional<Reply>& approval) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(suspended_, token, &std::pair<std::string, State>::first);
  if (found == suspended_.end()) return std::nullopt;
  State state{std::move(found->second.answers)};
  if (approval) state.answers.emplace_back(std::move(*found->second.pending), approval->approval);
  suspended_.erase(found);
  return state;
}

}  // namespace beneath::mcp
