#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "front/mcp/messages.hpp"
#include "front/mcp/transport.hpp"

namespace beneath::mcp {

// Puts the gateway's questions to a client of the handshake era, as requests of our own. Safe for concurrent use.
class Elicitations {
 public:
  explicit Elicitations(Transport& transport) : transport_(transport) {}

  Answer ask(const Question& question, const std::stop_token& stop);
  void deliver(const Message& response);

 private:
  Transport& transport_;
  std::mutex mutex_;
  std::condition_variable_any answered_;
  std::uint64_t last_id_ = 0;
  std::map<std::string, std::optional<Answer>> open_;
};

// A modern client gets a question as the call's result, and repeats the call with the answer and a token. The token is
// random and good for one use, and an answer counts only for the very question that was put. Safe for concurrent use.
class Rounds {
 public:
  struct State {
    std::vector<std::pair<Question, Answer>> answers;
    std::optional<Question> pending;
  };

  std::string suspend(State state);
  // Nothing for a token that is unknown, used or too old.
  std::optional<State> resume(const std::string& token, const std::optional<Reply>& approval);

 private:
  static constexpr std::size_t kMaxSuspended = 128;

  std::mutex mutex_;
  std::deque<std::pair<std::string, State>> suspended_;
};

}  // namespace beneath::mcp
