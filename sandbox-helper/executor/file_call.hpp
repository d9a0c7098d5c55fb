#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "common/base/fd.hpp"
#include "common/base/thread_pool.hpp"
#include "common/plan/file_request.hpp"

namespace beneath::executor {

// One request being carried out. It starts on the thread that reads requests, which is quickest for a small call.
struct FileCall {
  const FileRequest& request;
  int root;
  int index;  // The root repository's index if that lies outside the root, else -1.
  ThreadPool& threads;
  std::function<void()> hand_over;  // Has another thread read requests from now on.
  std::atomic<bool> cancelled = false;
  // The last hold on a file that the call replaced. Freeing a file waits for the disk, which the reply need not.
  Fd replaced;

  // Comes before any work that may take long, and between its steps.
  Result<> checkpoint() {
    if (hand_over) std::exchange(hand_over, nullptr)();
    if (cancelled.load(std::memory_order_relaxed)) return fail(Code::cancelled, "the call was cancelled");
    return {};
  }
};

// Work on up to this many bytes is not worth a checkpoint.
constexpr std::size_t kQuickBytes = 256 << 10;

struct FileOutput {
  std::string content;
  std::vector<Fact> metadata;
};

inline Fact number(const char* name, std::uint64_t value) { return {name, Fact::Kind::number, value}; }
inline Fact flag(const char* name, bool value) { return {name, Fact::Kind::boolean, value ? 1U : 0U}; }

Result<FileOutput> read_file(FileCall& call);
Result<FileOutput> list_dir(FileCall& call);
Result<FileOutput> write_file(FileCall& call);
Result<FileOutput> edit(FileCall& call);
Result<FileOutput> copy_file(FileCall& call);
Result<FileOutput> move_file(FileCall& call);
Result<FileOutput> create_dir(FileCall& call);
Result<FileOutput> delete_file(FileCall& call);
Result<FileOutput> remove_dir(FileCall& call);
Result<FileOutput> grep(FileCall& call);
Result<FileOutput> glob(FileCall& call);

}  // namespace beneath::executor
