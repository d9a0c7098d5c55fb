#include "sandbox-helper/executor/worker.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>
#include <new>

#include "common/base/text.hpp"
#include "common/base/thread_pool.hpp"
#include "common/kernel/syscalls.hpp"
#include "sandbox-helper/executor/file_call.hpp"

namespace beneath {
namespace executor {
namespace {

Result<FileOutput> dispatch(FileCall& call) {
  const FileRequest& request = call.request;
  for (const std::string* path : {&request.path, &request.destination}) {
    if (path->find('\0') != std::string::npos) return fail(Code::invalid_path, "a path cannot hold a NUL byte");
  }
  if (request.pattern.size() + request.content.size() > kMaxRequestBytes) {
    return fail(Code::too_large, cat("a request may hold at most ", kMaxRequestBytes >> 20, " MiB of text"));
  }
  switch (request.op) {
    case FileOp::read_file:
      return read_file(call);
    case FileOp::write_file:
      return write_file(call);
    case FileOp::edit:
      return edit(call);
    case FileOp::grep:
      return grep(call);
    case FileOp::glob:
      return glob(call);
    case FileOp::list_dir:
      return list_dir(call);
    case FileOp::create_dir:
      return create_dir(call);
    case FileOp::delete_file:
      return delete_file(call);
    case FileOp::remove_dir:
      return remove_dir(call);
    case FileOp::copy_file:
      return copy_file(call);
    case FileOp::move_file:
      return move_file(call);
    case FileOp::cancel:
      break;
  }
  return fail(Code::unknown_tool, "not a file tool");
}

FileReply reply_to(FileCall& call) {
  FileReply reply{.id = call.request.id};
  Result<FileOutput> answer;
  try {
    answer = dispatch(call);
  } catch (const std::bad_alloc&) {
    answer = fail_errno(call.request.path, ENOMEM);
  }
  if (answer) {
    reply.content = std::move(answer->content);
    reply.metadata = std::move(answer->metadata);
  } else {
    reply.code = answer.error().code;
    reply.content = std::move(answer.error().message);
    reply.error_number = answer.error().error_number;
  }
  make_valid_utf8(reply.content);
  reply.content.resize(clip(reply.content, kMaxContentBytes).size());
  return reply;
}

class Worker {
 public:
  Worker(Channel channel, int root) : channel_(std::move(channel)), root_(root) {}

  void run() {
    threads_.take_turns([this](ThreadPool::Turn& turn) { return serve_one(turn); });
  }

 private:
  bool serve_one(ThreadPool::Turn& turn) {
    // A thread that waits in recvmsg is also woken, for nothing, when the other end reads the last reply.
    pollfd readable{channel_.fd(), POLLIN, 0};
    ::poll(&readable, 1, -1);
    std::vector<Fd> descriptors;
    const auto request = channel_.receive<FileRequest>(&descriptors);
    if (!request || request->op == FileOp::cancel) {
      cancel([&](const FileCall& call) { return !request || call.request.id == request->id; });
      return request.has_value();
    }
    FileCall call{*request, root_, descriptors.empty() ? -1 : descriptors[0].get(), threads_};
    call.hand_over = [&] {
      remember(call);
      turn.pass();
    };
    const bool writes = request->brokered && !changes_nothing(request->op);
    if (writes) ++writing_;
    const FileReply reply = reply_to(call);
    // The broker cannot tell one call's changes from another's, so calls that overlap make one step.
    if (writes && --writing_ == 0) ::prctl(sys::kAskOuterBeneath, sys::kEndStep, 0, 0, 0);
    if (!call.hand_over) forget(call);
    send(reply);
    if (call.replaced) close_aside(std::move(call.replaced));
    return true;
  }

  void send(const FileReply& reply) {
    const std::lock_guard lock(sending_);
    if (!channel_.send(reply)) ::shutdown(channel_.fd(), SHUT_RDWR);
  }

  // On this thread after all if the disk has fallen behind.
  void close_aside(Fd file) {
    constexpr int kMostAtOnce = 4;
    const auto close_it = [this, fd = file.release()] {
      ::close(fd);
      --closing_;
    };
    if (++closing_ > kMostAtOnce || !threads_.start(close_it)) close_it();
  }

  void remember(FileCall& call) {
    const std::lock_guard lock(mutex_);
    slow_calls_.push_back(&call);
  }

  void forget(FileCall& call) {
    const std::lock_guard lock(mutex_);
    std::erase(slow_calls_, &call);
  }

  void cancel(auto chosen) {
    const std::lock_guard lock(mutex_);
    for (FileCall* call : slow_calls_) {
      if (chosen(*call)) call->cancelled = true;
    }
  }

  Channel channel_;
  int root_;
  std::mutex sending_;
  std::mutex mutex_;
  std::vector<FileCall*> slow_calls_;
  std::atomic<int> closing_ = 0;
  std::atomic<int> writing_ = 0;
  ThreadPool threads_;
};

}  // namespace
}  // namespace executor

int serve_file_tools(Channel channel, int root) {
  // A write past RLIMIT_FSIZE is to fail, not to end the worker.
  std::signal(SIGXFSZ, SIG_IGN);
  executor::Worker(std::move(channel), root).run();
  return 0;
}

}  // namespace beneath
