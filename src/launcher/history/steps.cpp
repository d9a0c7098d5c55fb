#include "launcher/history/steps.hpp"

#include <sys/file.h>
#include <sys/prctl.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <thread>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/journal/state.hpp"
#include "common/kernel/syscalls.hpp"
#include "launcher/policy/settings.hpp"

namespace beneath::history {
namespace {

using namespace std::chrono_literals;
using journal::Record;
using Kind = Record::Kind;

std::string read_at(int file, off_t at, std::size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(std::max<ssize_t>(::pread(file, bytes.data(), size, at), 0));
  return bytes;
}

// Returns the length of all that is whole. A log can be larger than memory should be.
off_t scan(int log, const std::function<void(Record)>& visit) {
  constexpr std::size_t kChunk = 1 << 20;
  std::string buffer;
  bool has_header = false;
  for (off_t done = 0;;) {
    const std::string more = read_at(log, done + std::ssize(buffer), kChunk);
    if (more.empty()) return done;
    std::string_view rest = buffer += more;
    if (!has_header && !journal::take_header(rest)) continue;
    has_header = true;
    while (auto record = journal::take_record(rest)) visit(std::move(*record));
    done += std::ssize(buffer) - std::ssize(rest);
    buffer.erase(0, buffer.size() - rest.size());
  }
}

bool is_last_record(int log, off_t size, Kind kind) {
  std::string last;
  journal::append_record(last, {kind});
  return read_at(log, size - std::ssize(last), last.size()) == last;
}

// Whether the change was recorded, but not made.
bool never_happened(const Record& record) {
  const auto status = journal::Viewer().status(record.path);
  const bool takes_away = record.kind == Kind::moved || record.kind == Kind::exchanged || record.kind == Kind::removed;
  if (!takes_away || !status) return false;
  return record.state.inode != 0 ? journal::inode_of(*status) == record.state.inode
                                 : journal::stamp_of(*status) == record.state.stamp;
}

}  // namespace

Result<Steps> Steps::open(const std::string& root) {
  if (Fd(::prctl(sys::kAskOuterBeneath, 0, 0, 0, 0))) {
    return fail(Code::permission_denied, "a sandbox can neither see nor undo steps; do it from outside");
  }
  Steps steps;
  steps.root_ = root;
  const std::string path = TRY(undo_store(root));
  auto store = open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (!store) return store.error().code == Code::not_found ? Result<Steps>(std::move(steps)) : Failure(store.error());
  struct stat status{};
  struct stat workspace{};
  const bool is_owners = ::fstat(store->get(), &status) == 0 && ::stat(root.c_str(), &workspace) == 0 &&
                         ::geteuid() == 0 && status.st_uid == workspace.st_uid;
  if (status.st_uid != ::geteuid() && !is_owners)
    return fail(Code::permission_denied, path + " belongs to another user");
  steps.store_ = std::move(*store);
  return steps;
}

// A broker that was killed may have torn its last record, or not have made that change.
void Steps::mend(journal::StepId id, int log) const {
  std::optional<Record> last;
  bool has_end = false;
  const off_t length = scan(log, [&](Record record) {
    has_end |= record.kind == Kind::ended || record.kind == Kind::cut_short;
    if (record.kind != Kind::left && (!last || last->serial != record.serial || record.kind != Kind::made))
      last = std::move(record);
  });
  const Fd writer = journal::open_log(store(), id, O_WRONLY | O_APPEND);
  struct stat status{};
  if (has_end || ::fstat(log, &status) != 0 || ::ftruncate(writer.get(), length) != 0) return;
  // A file that was kept, but not removed, would go on sharing its inode with the store.
  const Fd directory = open_beneath(store(), cat(id), O_RDONLY | O_DIRECTORY).value_or(Fd());
  for (const DirEntry& entry : list_directory(directory.get()).value_or(std::vector<DirEntry>{})) {
    struct stat kept{};
    if (entry.name != journal::kLogName && ::fstatat(directory.get(), entry.name.c_str(), &kept, 0) == 0 &&
        kept.st_nlink > 1)
      ::unlinkat(directory.get(), entry.name.c_str(), 0);
  }
  std::string bytes;
  if (last && never_happened(*last)) journal::append_record(bytes, {Kind::cancelled, last->serial});
  journal::append_record(bytes, {Kind::cut_short});
  (void)write_all(writer.get(), bytes);
  const std::array<timespec, 2> times{status.st_atim, status.st_mtim};
  ::futimens(writer.get(), times.data());
}

Result<Step> Steps::load(journal::StepId id) const {
  const Fd log = journal::open_log(store(), id, O_RDONLY);
  struct stat status{};
  if (!log || ::fstat(log.get(), &status) != 0) {
    return fail(Code::not_found, cat("there is no step ", id, "; `beneath status` lists them"));
  }
  Result<journal::Header> header;
  for (const std::size_t size : {4 << 10, 4 << 20}) {
    const std::string start = read_at(log.get(), 0, size);
    std::string_view rest = start;
    header = journal::take_header(rest);
    if (header) break;
  }
  if (!header) return fail(header.error().code, cat("step ", id, " cannot be read: ", header.error().message));
  Step step{{id, header->started / 1'000'000'000, header->command, header->undoes},
            std::move(*header),
            journal::nanoseconds_of({status.st_mtim.tv_sec, static_cast<std::uint32_t>(status.st_mtim.tv_nsec)})};
  step.info.running = journal::is_going_on(store(), id);
  if (step.info.running || is_last_record(log.get(), status.st_size, Kind::ended)) return step;
  mend(id, log.get());
  step.info.cut_short = true;
  scan(log.get(), [&](const Record& record) { step.info.cut_short &= record.kind != Kind::ended; });
  return step;
}

Result<> Steps::each(const std::function<bool(const Step&)>& visit) const {
  std::set<journal::StepId> undone;
  const std::vector<journal::StepId> ids = journal::list_steps(store());
  for (const journal::StepId id : std::views::reverse(ids)) {
    auto step = load(id);
    if (!step && step.error().code == Code::not_found) continue;
    if (!step) return Failure(step.error());
    StepInfo& info = step->info;
    info.undone = undone.contains(id);
    if (!info.undone && !info.cut_short && !info.running && !step->header.only_some_paths)
      undone.insert(info.undoes.begin(), info.undoes.end());
    if (!visit(*step)) break;
  }
  return {};
}

Result<> Steps::read(const Step& step, const std::function<void(Record)>& visit) const {
  const Fd log = journal::open_log(store(), step.info.id, O_RDONLY);
  if (!log) return fail(Code::not_found, cat("step ", step.info.id, " has just been dropped"));
  std::set<std::uint64_t> cancelled;
  scan(log.get(), [&](const Record& record) {
    if (record.kind == Kind::cancelled) cancelled.insert(record.serial);
  });
  scan(log.get(), [&](Record record) {
    if (!cancelled.contains(record.serial)) visit(std::move(record));
  });
  return {};
}

Result<> Steps::end_running() const {
  constexpr std::size_t kNewest = 256;
  std::vector<journal::StepId> running = journal::list_steps(store());
  if (running.size() > kNewest) running.erase(running.begin(), running.end() - kNewest);
  const auto deadline = std::chrono::steady_clock::now() + 10s;
  for (bool asked = false;; std::this_thread::sleep_for(5ms)) {
    std::erase_if(running, [&](journal::StepId id) { return !journal::is_going_on(store(), id); });
    if (running.empty()) return {};
    if (!std::exchange(asked, true)) journal::Head(store()).add(journal::Head::Field::cuts, 1);
    if (std::chrono::steady_clock::now() > deadline) {
      return fail(Code::busy,
                  cat("step ", running[0], " does not end; its sandbox is stopped, or is saving a large file"));
    }
  }
}

void Steps::index_after(journal::StepId step) const {
  if (indexed_after_ && *indexed_after_ <= step) return;
  indexed_after_ = step;
  by_inode_.clear();
  by_path_.clear();
  for (const journal::StepId id : journal::list_steps(store())) {
    if (id <= step) continue;
    (void)read({{id}}, [&](const Record& record) {
      if (record.state.content.empty()) return;
      const Saved saved{id, record.state.stamp, cat(id, '/', record.state.content)};
      by_inode_[record.state.inode].push_back(saved);
      by_path_[record.path].push_back(saved);
    });
  }
}

std::string Steps::first_fit(const std::vector<Saved>& found, journal::StepId step, const journal::Stamp& stamp) const {
  const auto fit = std::ranges::find_if(found, [&](const Saved& saved) {
    return saved.step > step && saved.stamp.size == stamp.size && saved.stamp.modified == stamp.modified &&
           ::faccessat(store(), saved.source.c_str(), F_OK, 0) == 0;
  });
  return fit != found.end() ? fit->source : "";
}

std::string Steps::find_content(journal::StepId step, const journal::State& state) const {
  if (state.content.empty()) return "";
  std::string source = cat(step, '/', state.content);
  if (::faccessat(store(), source.c_str(), F_OK, 0) == 0) return source;
  // What has been out in the workspace must not pass for what was at a protected name.
  if (!state.is_original || state.was_protected) return "";
  index_after(step);
  return first_fit(by_inode_[state.inode], step, state.stamp);
}

std::string Steps::find_later(journal::StepId step, const std::string& path, const journal::Stamp& stamp) const {
  index_after(step);
  return first_fit(by_path_[path], step, stamp);
}

Fd Steps::open_content(const std::string& source) const {
  return open_beneath(store(), source, O_RDONLY | O_NONBLOCK).value_or(Fd());
}

Result<std::string> root_of_steps(const std::optional<std::string>& given) {
  const auto workspace = resolve_workspace(".", given);
  if (given) return workspace.map([](const Workspace& found) { return found.root; });
  const std::string here = TRY(real_path("."));
  const bool is_repository = workspace && !workspace->git_dir.empty();
  std::string best;
  std::int64_t newest = 0;
  for (std::string path = here; path != "/"; path = parent_of(path)) {
    const auto steps = Steps::open(path);
    const auto note = [&](const Step& step) {
      if (step.header.started > newest) std::tie(best, newest) = std::tie(path, step.header.started);
      return false;
    };
    if (steps) (void)steps->each(note);
    // Above the root, only what is left of a repository is worth a look.
    const bool at_top = !workspace || is_within(path, workspace->root);
    if (at_top && (is_repository || !best.empty() || ::access(join_path(path, ".git").c_str(), F_OK) == 0)) break;
  }
  const bool is_above = workspace && !is_within(workspace->root, best);
  if (!best.empty() && (!is_above || ::access(join_path(best, ".git").c_str(), F_OK) == 0)) return best;
  return workspace.map([](const Workspace& found) { return found.root; });
}

}  // namespace beneath::history
