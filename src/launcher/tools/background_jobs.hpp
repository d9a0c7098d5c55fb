#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "launcher/tools/bash_tool.hpp"

namespace beneath {

// The commands that bash was asked to run in the background, and the `job` tool that looks at them. Each has a thread
// that gathers its output. Safe for concurrent use.
class BackgroundJobs {
 public:
  static constexpr std::size_t kMaxRunning = 16;
  static constexpr std::size_t kMaxKept = 64;  // Past this, the oldest that has ended is forgotten.

  // `on_end` is called on the job's own thread.
  explicit BackgroundJobs(std::function<void(const Outcome&)> on_end) : on_end_(std::move(on_end)) {}
  BackgroundJobs(BackgroundJobs&&) = delete;
  ~BackgroundJobs() { end_all(); }

  // Calls `launch` if there is room for another job.
  Result<ToolResult> start(std::string_view command, const std::function<Result<BashCommand>()>& launch);
  // The `job` tool, for checked arguments.
  Result<ToolResult> call(const Fields& arguments, const CallOptions& options);
  // Ends and forgets them all, and waits for that. No call may be running.
  void end_all();

 private:
  struct Entry;
  void follow(Entry& entry, BashCommand command);
  Result<> make_room();
  ToolResult list();

  const std::function<void(const Outcome&)> on_end_;
  std::mutex mutex_;
  std::condition_variable_any ended_;
  std::map<std::int64_t, std::shared_ptr<Entry>> entries_;
};

}  // namespace beneath
