#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "beneath/tool.hpp"
#include "common/base/fd.hpp"

namespace beneath::console {

// A blocking call on a thread of its own, so that the console can take input meanwhile. Dropping it cancels it.
class Task {
 public:
  using Body = std::function<ToolResult(CallOptions options)>;
  static Result<std::unique_ptr<Task>> start(Body body);

  struct News {
    std::string output;
    std::optional<Question> question;  // The task waits until it is answered.
    std::optional<ToolResult> result;
  };
  // Readable when there is news.
  int fd() const { return wake_.get(); }
  News take_news();

  void answer(Answer answer);
  void cancel() { thread_.request_stop(); }

 private:
  void run(const Body& body, const std::stop_token& stop);

  Fd wake_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  News news_;
  std::optional<Answer> answer_;
  std::jthread thread_;
};

}  // namespace beneath::console
