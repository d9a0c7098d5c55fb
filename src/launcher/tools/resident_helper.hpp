#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "launcher/launch/helper.hpp"
#include "launcher/tools/worker_client.hpp"

namespace beneath {

// The helper of one root and its file-tool worker, each started when first needed and again after its death.
// Safe for concurrent use.
class ResidentHelper {
 public:
  ResidentHelper(Spec spec, std::string program) : spec_(std::move(spec)), program_(std::move(program)) {}

  const Spec& spec() const { return spec_; }
  const std::string& program() const { return program_; }
  // Hold on to it for as long as one of its jobs.
  Result<std::shared_ptr<Helper>> helper();
  pid_t pid();
  Result<FileReply> ask_worker(FileRequest& request, int attachment, const CallOptions& options,
                               std::optional<std::chrono::milliseconds> timeout);
  // Ends both, and waits for them. No call may be running.
  void stop();

 private:
  struct Worker {
    std::shared_ptr<Helper> helper;
    Job job;
    WorkerClient client;
  };
  Result<std::shared_ptr<Worker>> worker(const Worker* spent);

  const Spec spec_;
  const std::string program_;
  std::mutex helper_mutex_;
  std::shared_ptr<Helper> helper_;
  std::mutex worker_mutex_;
  std::shared_ptr<Worker> worker_;
};

}  // namespace beneath
