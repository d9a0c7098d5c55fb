#include "sandbox-helper/executor/walk.hpp"

#include <dirent.h>
#include <sched.h>

#include <algorithm>
#include <climits>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/base/thread_pool.hpp"
#include "sandbox-helper/executor/scope.hpp"

namespace beneath::executor {
namespace {

int usable_cores() {
  constexpr int kMost = 16;  // Past this, threads only wait for the kernel's locks.
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::min(CPU_COUNT(&cores), kMost) : kMost;
}

struct Directory {
  Fd fd;
  std::string prefix;
  Scope scope;
  std::vector<DirEntry> entries;
};

// A run of a directory's entries: files to visit, or one subdirectory to list.
struct Task {
  std::string first_path;  // Nothing that the task leads to sorts before this.
  std::shared_ptr<const Directory> directory;
  std::size_t begin;
  std::size_t end;
  bool subdirectory;
};

bool comes_later(const Task& one, const Task& other) { return one.first_path > other.first_path; }

class TreeWalk {
 public:
  TreeWalk(FileCall& call, const WalkPlan& plan, Findings& findings, std::size_t start_size)
      : call_(call), plan_(plan), findings_(findings), start_size_(start_size) {}

  Result<> run(Directory start) {
    TRY(list(std::move(start), tasks_));
    std::ranges::make_heap(tasks_, comes_later);
    for (int core = usable_cores(); core > 1; --core) {
      const std::lock_guard lock(mutex_);
      if (call_.threads.start([this] { help(); })) ++helpers_;
    }
    work();
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return helpers_ == 0; });
    return outcome_;
  }

 private:
  void help() {
    work();
    const std::lock_guard lock(mutex_);
    --helpers_;
    changed_.notify_all();
  }

  void work() {
    WalkPlan::Visit visit;
    std::vector<Task> found;
    std::unique_lock lock(mutex_);
    for (;;) {
      changed_.wait(lock, [&] { return !tasks_.empty() || busy_ == 0; });
      if (tasks_.empty()) return;
      std::ranges::pop_heap(tasks_, comes_later);
      Task task = std::move(tasks_.back());
      tasks_.pop_back();
      ++busy_;
      lock.unlock();
      Result<> done = carry_out(std::move(task), visit, found);
      lock.lock();
      --busy_;
      if (!done && outcome_) outcome_ = std::move(done);
      for (Task& next : found) {
        tasks_.push_back(std::move(next));
        std::ranges::push_heap(tasks_, comes_later);
      }
      if (!outcome_) tasks_.clear();
      if (found.size() > 1 || (busy_ == 0 && tasks_.empty())) changed_.notify_all();
      found.clear();
    }
  }

  Result<> carry_out(Task task, WalkPlan::Visit& visit, std::vector<Task>& found) try {
    TRY(call_.checkpoint());
    if (!findings_.wants(task.first_path)) return {};
    if (task.subdirectory) return descend(std::move(task), found);
    if (!visit) visit = plan_.make_visit();
    const Directory& directory = *task.directory;
    std::string& path = task.first_path;
    for (std::size_t i = task.begin; i < task.end; ++i) {
      const DirEntry& entry = directory.entries[i];
      path.resize(directory.prefix.size());
      path += entry.name;
      if (!plan_.wants_file(std::string_view(path).substr(start_size_)) || !findings_.wants(path)) continue;
      if (directory.scope.shows_file(path))
        TRY(visit({directory.fd.get(), entry.name.c_str(), path, entry.type == DT_REG}));
    }
    return {};
  } catch (const std::bad_alloc&) {
    return fail_errno("search", ENOMEM);
  }

  Result<> descend(Task task, std::vector<Task>& found) const {
    const std::string_view path(task.first_path.data(), task.first_path.size() - 1);
    auto scope = task.directory->scope.below(path);
    if (!scope) return {};
    if (path.size() >= PATH_MAX) return pass_over(task.first_path, ENAMETOOLONG, findings_);
    // One component and no link keeps beneath the start. On older kernels openat2 would wait for the broker.
    Fd fd(::openat(task.directory->fd.get(), task.directory->entries[task.begin].name.c_str(),
                   O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!fd) return pass_over(task.first_path, errno, findings_);
    return list({std::move(fd), std::move(task.first_path), std::move(*scope)}, found);
  }

  Result<> list(Directory opened, std::vector<Task>& found) const {
    auto listed = list_directory(opened.fd.get());
    if (!listed) return pass_over(opened.prefix, listed.error().error_number, findings_);
    const auto directory = std::make_shared<Directory>(std::move(opened));
    std::vector<DirEntry>& entries = directory->entries = std::move(*listed);
    bool has_git = false;
    bool has_gitignore = false;
    std::erase_if(entries, [&](const DirEntry& entry) {
      const std::string_view name = entry.name;
      has_git |= name == ".git";
      has_gitignore |= name == ".gitignore";
      return name == ".git" || (entry.type != DT_REG && entry.type != DT_DIR && entry.type != DT_LNK);
    });
    directory->scope.enter(directory->fd.get(), directory->prefix, has_git, has_gitignore);

    const auto is_file = [](const DirEntry& entry) { return entry.type != DT_DIR; };
    const std::size_t files = std::partition(entries.begin(), entries.end(), is_file) - entries.begin();
    for (std::size_t i = 0; i < files; i += plan_.files_per_task) {
      found.push_back({directory->prefix, directory, i, std::min(files, i + plan_.files_per_task), false});
    }
    for (std::size_t i = files; i < entries.size(); ++i) {
      std::string path = directory->prefix + entries[i].name;
      if (!plan_.wants_directory(std::string_view(path).substr(start_size_))) continue;
      found.push_back({std::move(path) + '/', directory, i, i + 1, true});
    }
    return {};
  }

  FileCall& call_;
  const WalkPlan& plan_;
  Findings& findings_;
  const std::size_t start_size_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Task> tasks_;  // A heap, with the first path on top.
  int busy_ = 0;
  int helpers_ = 0;
  Result<> outcome_;
};

}  // namespace

Result<> walk(FileCall& call, const WalkPlan& plan, Findings& findings) {
  TRY(call.checkpoint());
  const std::string& path = call.request.path;
  Fd top = TRY(open_beneath(call.root, path, O_RDONLY | O_DIRECTORY));
  Directory start{std::move(top), "", Scope(call, findings)};
  // The rules of the directories above the start hold in it too.
  for (const std::string_view name : split(path, '/')) {
    if (name == ".") continue;
    const Fd above = TRY(open_beneath(call.root, start.prefix + ".", O_PATH | O_DIRECTORY));
    start.scope.enter(above.get(), start.prefix, true, true);
    start.prefix += name;
    start.scope = start.scope.below_named(start.prefix);
    start.prefix += '/';
  }
  TreeWalk walk(call, plan, findings, start.prefix.size());
  return walk.run(std::move(start));
}

Result<> pass_over(std::string_view path, int error_number, Findings& findings) {
  if (error_number == EMFILE || error_number == ENFILE || error_number == ENOMEM) return fail_errno(path, error_number);
  if (error_number != ENOENT) findings.remark(path, Findings::Remark::unreadable);
  return {};
}

}  // namespace beneath::executor
