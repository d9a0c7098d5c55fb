#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

#include "beneath/tool.hpp"
#include "common/base/channel.hpp"
#include "common/plan/file_request.hpp"

namespace beneath {

// The runtime's end of the socket to one file-tool worker. Safe for concurrent use. It has no thread: whichever caller
// is waiting reads for all, so that a lone call is never handed from one thread to another.
class WorkerClient {
 public:
  explicit WorkerClient(Channel channel) : channel_(std::move(channel)) {}

  // Nothing if the worker had gone before it could get the request, which is then safe to send to another. An error
  // if it went, or spoke out of turn, with the call in flight. `attachment` is a descriptor to send along, or -1.
  Result<std::optional<FileReply>> call(FileRequest& request, int attachment, const CallOptions& options,
                                        std::optional<std::chrono::milliseconds> timeout);

  // Whether a call that changes nothing was cancelled and did not stop, as one long match of a regex cannot. It was
  // answered for, and the worker takes no more calls: end it once those in flight are done.
  bool is_stuck();

 private:
  bool send(const FileRequest& request, int attachment);
  void wait_for_reply(std::unique_lock<std::mutex>& lock, std::chrono::milliseconds limit);
  void give_up(const std::string& cause);

  const Channel channel_;
  std::mutex sending_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool reading_ = false;
  bool stuck_ = false;
  std::string lost_;  // Why the worker is of no more use.
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, std::optional<FileReply>> awaited_;
};

}  // namespace beneath
