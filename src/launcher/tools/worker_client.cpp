#include "launcher/tools/worker_client.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "common/base/text.hpp"
#include "launcher/tools/pacer.hpp"

namespace beneath {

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
  if (!lost_.empty()) return std::nullopt;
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
  const auto deadline = Pacer::Clock::now() + timeout.value_or(std::chrono::milliseconds(0));
  bool late = false;
  Pacer pacer(options);
  do {
    if (lock) lock.unlock();
    auto limit = pacer.step();
    if (timeout && !late) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Pacer::Clock::now());
      late = left.count() <= 0;
      if (late) cancel();
      if (!late) limit = std::min(limit, left);
    }
    lock.lock();
    if (!slot->second && lost_.empty()) wait_for_reply(lock, limit);
  } while (!slot->second && lost_.empty());

  std::optional<FileReply> reply = std::move(slot->second);
  awaited_.erase(slot);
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
