#include "launcher/tools/background_jobs.hpp"

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>

#include "common/base/text.hpp"
#include "launcher/tools/pacer.hpp"
#include "launcher/tools/registry.hpp"

namespace beneath {
namespace {

constexpr std::size_t kShownOfCommand = 200;

// Across workspaces, so that an id from the last one names nothing in the next.
std::int64_t next_id() {
  static std::atomic<std::int64_t> last = 0;
  return ++last;
}

}  // namespace

struct BackgroundJobs::Entry {
  std::string command;
  OutputBuffer unread;
  std::optional<BashEnd> end;
  std::stop_source stop;
  std::jthread thread;  // Last, so that it has ended before the rest goes.

  bool was_stopped() const { return end && end->code == Code::cancelled; }

  std::string state() const {
    if (!end) return "is running";
    if (was_stopped()) return "was stopped";
    const auto status = number_argument(end->metadata, "exit_code");
    return status ? cat("has ended with exit code ", static_cast<int>(*status)) : "has failed";
  }

  ToolResult take_news(std::int64_t id) {
    BashEnd told = end.value_or(BashEnd{});
    if (was_stopped()) {
      told.code = Code::ok;
      told.metadata.erase("exit_code");
    }
    told.notes.insert(0, cat("beneath: job ", id, ' ', state(), '\n'));
    told.metadata["job"] = id;
    told.metadata["running"] = !end;
    return told.with(std::exchange(unread, {}));
  }
};

Result<> BackgroundJobs::make_room() {
  const auto has_ended = [](const auto& entry) { return entry.second->end.has_value(); };
  if (entries_.size() - std::ranges::count_if(entries_, has_ended) >= kMaxRunning) {
    return fail(Code::busy, cat(kMaxRunning, " jobs are running already; stop one with the job tool"));
  }
  if (entries_.size() >= kMaxKept) entries_.erase(std::ranges::find_if(entries_, has_ended));
  return {};
}

Result<ToolResult> BackgroundJobs::start(std::string_view command, const std::function<Result<BashCommand>()>& launch) {
  const std::lock_guard lock(mutex_);
  TRY(make_room());
  BashCommand started = TRY(launch());
  const auto entry = std::make_shared<Entry>();
  entry->command = printable(clip(command, kShownOfCommand));
  try {
    entry->thread = std::jthread(&BackgroundJobs::follow, this, std::ref(*entry), std::move(started));
  } catch (const std::system_error& error) {
    return fail_errno("cannot start a thread for the job", error.code().value());
  }
  const std::int64_t id = next_id();
  entries_[id] = entry;
  return ToolResult{Code::ok, cat("started job ", id), {{"job", id}, {"running", true}}};
}

void BackgroundJobs::follow(Entry& entry, BashCommand command) {
  std::string held;  // A read must not fall in the middle of a character.
  const auto gather = [&](std::string_view bytes) {
    held += bytes;
    const std::size_t whole = held.size() - unfinished_character(held);
    const std::lock_guard lock(mutex_);
    entry.unread.add(std::string_view(held).substr(0, whole));
    held.erase(0, whole);
  };
  Result<BashEnd> end = command.finish(gather, {.stop = entry.stop.get_token()});
  if (end) on_end_(end->outcome);
  const std::lock_guard lock(mutex_);
  entry.unread.add(held);
  entry.end = end ? std::move(*end) : BashEnd{end.error().code, cat("beneath: ", end.error().message, '\n')};
  ended_.notify_all();
}

ToolResult BackgroundJobs::list() {
  std::vector<std::string> lines;
  lines.reserve(entries_.size());
  for (const auto& [id, entry] : entries_) lines.push_back(cat("job ", id, ' ', entry->state(), ": ", entry->command));
  return {Code::ok, lines.empty() ? "no jobs" : join(lines, "\n"), {{"jobs", std::ssize(lines)}}};
}

Result<ToolResult> BackgroundJobs::call(const Fields& arguments, const CallOptions& options) {
  const std::optional<double> given = number_argument(arguments, "id");
  const bool stops = flag_argument(arguments, "stop");
  const auto patience = duration_of(number_argument(arguments, "wait_seconds").value_or(0));
  if (!given && (stops || patience.count() > 0)) return fail(Code::invalid_arguments, "'id' is missing");
  std::unique_lock lock(mutex_);
  if (!given) return list();

  const auto id = static_cast<std::int64_t>(std::min(*given, 1e15));
  if (!entries_.contains(id)) {
    return fail(Code::not_found, cat("this workspace has no job ", id, "; without an id, its jobs are listed"));
  }
  const std::shared_ptr<Entry> entry = entries_.at(id);
  if (stops) entry->stop.request_stop();
  const auto deadline = stops ? Pacer::Clock::time_point::max() : Pacer::Clock::now() + patience;
  for (Pacer pacer(options); !entry->end && Pacer::Clock::now() < deadline;) {
    lock.unlock();
    const auto next = std::min(deadline, Pacer::Clock::now() + pacer.step());
    lock.lock();
    ended_.wait_until(lock, options.stop, next, [&] { return entry->end.has_value(); });
    // The output stays for the next call, since nobody may read this answer.
    if (options.stop.stop_requested()) return fail(Code::cancelled, "the wait was cancelled");
  }
  return entry->take_news(id);
}

void BackgroundJobs::end_all() {
  std::unique_lock lock(mutex_);
  const auto all = std::exchange(entries_, {});
  lock.unlock();
  for (const auto& [id, entry] : all) entry->stop.request_stop();
}

}  // namespace beneath
