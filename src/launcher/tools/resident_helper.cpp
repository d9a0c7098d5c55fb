#include "launcher/tools/resident_helper.hpp"

namespace beneath {

Result<std::shared_ptr<Helper>> ResidentHelper::helper() {
  const std::lock_guard lock(helper_mutex_);
  if (helper_ && !helper_->alive()) helper_.reset();
  if (!helper_) helper_ = TRY(Helper::start(spec_, program_));
  return helper_;
}

pid_t ResidentHelper::pid() {
  const std::lock_guard lock(helper_mutex_);
  return helper_ && helper_->alive() ? helper_->pid() : 0;
}

Result<std::shared_ptr<ResidentHelper::Worker>> ResidentHelper::worker(const Worker* spent) {
  const std::lock_guard lock(worker_mutex_);
  if (worker_.get() == spent) worker_.reset();
  if (!worker_) {
    std::shared_ptr<Helper> parent = TRY(helper());
    auto [near, far] = TRY(Channel::make_pair());
    Job job = TRY(parent->spawn_worker(far.fd()));
    worker_.reset(new Worker{std::move(parent), std::move(job), WorkerClient(std::move(near))});
  }
  return worker_;
}

Result<FileReply> ResidentHelper::ask_worker(FileRequest& request, int attachment, const CallOptions& options,
                                             std::optional<std::chrono::milliseconds> timeout) {
  std::shared_ptr<Worker> current;
  for (int attempt = 0; attempt < 2; ++attempt) {
    current = TRY(worker(current.get()));
    request.brokered = current->helper->plan().broker;
    auto reply = current->client.call(request, attachment, options, timeout);
    if (current->client.is_stuck()) {
      // It ends with the last call that holds it.
      const std::lock_guard lock(worker_mutex_);
      if (worker_ == current) worker_.reset();
    }
    if (auto answered = TRY(reply)) return std::move(*answered);
  }
  return fail(Code::helper_failed, "the sandbox's file worker ends as soon as it is started");
}

void ResidentHelper::stop() {
  const std::scoped_lock lock(worker_mutex_, helper_mutex_);
  worker_.reset();
  helper_.reset();
}

}  // namespace beneath
