#include "front/console/task.hpp"

#include <sys/eventfd.h>

#include "common/base/error.hpp"

namespace beneath::console {

Result<std::unique_ptr<Task>> Task::start(Body body) {
  auto task = std::make_unique<Task>();
  task->wake_.reset(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!task->wake_) return fail_errno("cannot start the call");
  task->thread_ =
      std::jthread([self = task.get(), body = std::move(body)](const std::stop_token& stop) { self->run(body, stop); });
  return task;
}

void Task::run(const Body& body, const std::stop_token& stop) {
  CallOptions options{.stop = stop};
  options.on_output = [&](std::string_view bytes) {
    std::unique_lock lock(mutex_);
    // A slow terminal slows the command, as it would in a shell.
    changed_.wait(lock, stop, [&] { return news_.output.empty(); });
    news_.output += bytes;
    ::eventfd_write(fd(), 1);
  };
  options.ask = [&](const Question& question) {
    std::unique_lock lock(mutex_);
    news_.question = question;
    answer_.reset();
    ::eventfd_write(fd(), 1);
    changed_.wait(lock, stop, [&] { return answer_.has_value(); });
    return answer_.value_or(Answer::deny);
  };
  ToolResult result = body(std::move(options));
  const std::lock_guard lock(mutex_);
  news_.result = std::move(result);
  ::eventfd_write(fd(), 1);
}

Task::News Task::take_news() {
  const std::lock_guard lock(mutex_);
  eventfd_t count = 0;
  ::eventfd_read(fd(), &count);
  changed_.notify_one();
  return std::exchange(news_, {});
}

void Task::answer(Answer answer) {
  const std::lock_guard lock(mutex_);
  answer_ = answer;
  changed_.notify_one();
}

}  // namespace beneath::console
