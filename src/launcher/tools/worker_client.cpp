#include "launcher/tools/worker_client.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "common/base/text.hpp"
#include "launcher/tools/pacer.hpp"

namespace beneath {

namespace {

// How long a call may take to notice that it has been cancelled.
constexpr std::chrono::milliseconds kPatience(300);

}  // namespace

bool WorkerClient::is_stuck() {
  const std::lock_guard lock(mutex_);
  return stuck_;
}

bool WorkerClient::send(const FileRequest& request, int attachment) {
  const std::lock_guard lock(sending_);
  return channel_.send(request, std::span(&attachment, attachment >= 0 ? 1 : 0)).has_value();
}

void WorkerClient::give_up(const std::string& cause) {
  if (lost_.empty()) lost_ = cause;
  ::shutdown(channel_.fd(), SHUT_RDWR);
  changed_.notify_all();
}

void WorkerClient::wait_for_reply(std::unique_lock<std::mutex>& lock, std::chrono::milliseconds limit) {
  if (reading_) {
    changed_.wait_for(lock, limit);
    return;
  }
  reading_ = true;
  lock.unlock();
  pollfd watched{channel_.fd(), POLLIN};
  std::optional<Result<FileReply>> reply;
  if (::poll(&watched, 1, static_cast<int>(limit.count())) > 0) reply = channel_.receive<FileReply>();
  lock.lock();
  reading_ = false;
  changed_.notify_all();
  if (!reply) return;
  if (!*reply) return give_up(reply->error().message);
  const auto slot = awaited_.find((*reply)->id);
  if (slot == awaited_.end() || slot->second || (*reply)->content.size() > kMaxContentBytes) {
    return give_up("it sent a reply that fits no request");
  }
  slot->second = std::move(**reply);
}

Result<std::optional<FileReply>> WorkerClient::call(FileRequest& request, int attachment, const CallOptions& options,
                                                    std::optional<std::chrono::milliseconds> timeout) {
  std::unique_lock lock(mutex_);
  if (!lost_.empty() || stuck_) return std::nullopt;
  request.id = ++last_id_;
  const auto slot = awaited_.try_emplace(request.id).first;
  lock.unlock();
  if (!send(request, attachment)) {
    lock.lock();
    awaited_.erase(slot);
    give_up("a request could not be sent");
    return std::nullopt;
  }

  const auto cancel = [&] { send({.id = request.id, .op = FileOp::cancel}, -1); };
  const std::stop_callback on_stop(options.stop, cancel);
  constexpr auto kNever = Pacer::Clock::time_point::max();
  auto deadline = timeout ? Pacer::Clock::now() + *timeout : kNever;
  bool cancelled = false;
  bool late = false;
  bool abandoned = false;
  Pacer pacer(options);
  do {
    if (lock) lock.unlock();
    const auto pace = pacer.step();
    const auto now = Pacer::Clock::now();
    abandoned = cancelled && now >= deadline;
    if (!cancelled && (now >= deadline || options.stop.stop_requested())) {
      cancelled = true;
      late = now >= deadline;
      if (late) cancel();
      deadline = changes_nothing(request.op) ? now + kPatience : kNever;
    }
    lock.lock();
    if (slot->second || !lost_.empty() || abandoned) break;
    wait_for_reply(lock, std::min(pace, std::chrono::ceil<std::chrono::milliseconds>(deadline - now)));
  } while (!slot->second && lost_.empty());
  std::optional<FileReply> reply = std::move(slot->second);
  if (!reply && abandoned) {
    // The slot stays, for the reply that may still come.
    stuck_ = true;
    reply = {.code = Code::cancelled, .content = "the call was cancelled"};
  } else {
    awaited_.erase(slot);
  }
  if (!reply) {
    return fail(Code::helper_failed, cat("the sandbox's file worker was lost during this call (", lost_,
                                         "); it may or may not have taken effect. The next call starts a new worker"));
  }
  if (late && reply->code == Code::cancelled) {
    return fail(Code::timed_out, "the call ran past the time limit that the user set (--timeout)");
  }
  return reply;
}

}  // namespace beneath
