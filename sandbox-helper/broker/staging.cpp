#include "sandbox-helper/broker/staging.hpp"

#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <thread>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/kernel/lease.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath::broker {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxStaged = 128;
constexpr auto kPatience = 5s;

// Git notes the second in which a file that it checks out last changed, and giving it a name changes it again. Were
// that in the next second, a rebase would take the file for edited.
bool is_late_in_the_second() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return std::chrono::nanoseconds(now.tv_nsec) > 900ms;
}

// A way to write there that never blocks, and that reaches nothing which the caller could not.
Fd standard_error_of(TrappedCall& call, const Host& host) {
  if (!call.require_open(STDERR_FILENO)) return {};
  const Fd place = call.open_place(STDERR_FILENO).value_or(Fd());
  const std::string path = path_of_fd(place.get());
  const mode_t mode = status_of(place.get()).value_or(Status{}).stx_mode;
  if (S_ISSOCK(mode) || S_ISREG(mode)) {
    Fd same = host.pidfd_getfd ? call.borrow(STDERR_FILENO).value_or(Fd()) : Fd();
    return status_of(same.get()).value_or(Status{}).stx_mode == mode ? std::move(same) : Fd();
  }
  if (!S_ISCHR(mode) && !read_link(AT_FDCWD, path).value_or("").starts_with("pipe:")) return {};
  Fd stream = open_at(AT_FDCWD, path, O_WRONLY | O_NONBLOCK | O_NOCTTY).value_or(Fd());
  return S_ISFIFO(mode) || ::isatty(stream.get()) != 0 ? std::move(stream) : Fd();
}

void say(int stream, const std::string& line) {
  if (::send(stream, line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL) < 0 && errno == ENOTSOCK) {
    std::ignore = ::write(stream, line.data(), line.size());
  }
}

std::string path_of(const auto& staged) {
  return join_path(read_link(AT_FDCWD, path_of_fd(staged.parent.get())).value_or("/"), staged.name);
}

}  // namespace

std::optional<CallResult> Staging::open(TrappedCall& call, const Mutation& mutation, const Site& site,
                                        const Ruling& ruling, const LetGo& let_go) {
  const Entry& entry = site.at;
  const Open& how = std::get<Open>(mutation.action);
  if (how.is_exclusive() && entry.status()) return error(EEXIST);
  const Vetting::Finding hopeful = vetting_.may_replace(entry, ruling, let_go);
  if (!hopeful) return std::nullopt;
  if (!*hopeful) return guard_.refuse(mutation.operation, entry.path, hopeful->error().message);
  if (ruling.to_put == Need::users_version && is_late_in_the_second()) {
    while (let_go() && is_late_in_the_second()) std::this_thread::sleep_for(5ms);
    return std::nullopt;
  }
  CallResult result = stage(call, how, entry);
  // Git reads this straight back, and it can say only one thing.
  if (result && !entry.file && ruling.to_put == Need::common_pointer) (void)vetting_.put(site, {"../..\n", 0644});
  return result;
}

CallResult Staging::stage(TrappedCall& call, const Open& open, const Entry& entry) {
  if (entry.file && ::faccessat(entry.parent.get(), entry.name.c_str(), W_OK, 0) != 0) return error(errno);
  const TrappedCall::State caller = TRY(call.state());
  Vetting::Content start{"", open.mode & 07777 & ~caller.umask};
  if (entry.file) start = TRY(content_of(entry));

  // In the directory, so that git finds the very inode there that it has written.
  auto made = call.as_caller(
      [&] { return hand_over(Fd(::openat(entry.parent.get(), ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0)), true); });
  if (!made && made.error().error_number != EOPNOTSUPP) return made;
  const Fd draft =
      made ? std::move(made->descriptor) : TRY(checked_fd(::memfd_create("staged", MFD_CLOEXEC), "memfd_create"));
  if (!open.has(O_TRUNC)) TRY(write_all(draft.get(), start.bytes));
  TRY(checked(::fchmod(draft.get(), S_IRUSR | S_IWUSR), entry.path));
  const Fd writer = TRY(open_at(AT_FDCWD, path_of_fd(draft.get()), open.flags & ~(O_NOFOLLOW | O_CREAT | O_EXCL)));
  Fd reader = TRY(open_at(AT_FDCWD, path_of_fd(draft.get()), O_RDONLY));
  TRY(checked(::fchmod(draft.get(), start.mode), entry.path));
  Fd parent = TRY(open_at(entry.parent.get(), ".", O_PATH));
  // Before the caller has the file, which could become its standard error and so never be closed.
  Fd complaints = standard_error_of(call, guard_.context().host);

  const std::lock_guard lock(mutex_);
  if (staged_.size() >= kMaxStaged) return error(EMFILE);
  CallResult given = call.give(writer.get(), open.has(O_CLOEXEC));
  if (!given) return given;
  staged_.push_back({std::move(parent), entry.name, std::move(reader), caller.process, std::move(complaints),
                     vetting_.take_removed(caller.process, entry.path)});
  idle_ = false;
  alarm_.ring();
  return given;
}

void Staging::settle(TrappedCall* call, bool all) {
  for (const auto start = idle_ ? Clock::time_point() : Clock::now(); !idle_;) {
    std::unique_lock lock(mutex_);
    const auto is_due = [&](const Staged& staged) {
      const bool others_wait = staged.slow && call != nullptr && call->process() != staged.writer;
      return all || (!others_wait && writers_of(staged.file.get()) == Writers::none);
    };
    const auto staged = std::ranges::find_if(staged_, is_due);
    if (staged == staged_.end()) return;
    Locks::Held held(locks_);
    const auto let_go = [&] {
      held.release();
      if (lock) lock.unlock();
      if (call != nullptr) call->make_way();
      return all || (call != nullptr && call->is_waiting());
    };
    const std::string path = path_of(*staged);
    const std::string tree = [&] {
      const auto names = guard_.names();
      return tree_concerned(names->table(), path, names->judge(path, Change::write).need);
    }();
    if (!held.take_tree(tree)) {
      const bool too_long = Clock::now() > start + kPatience;
      if (too_long && all) {
        guard_.log().note(Denial::Kind::not_served, "write", staged->name,
                          "a sandbox of this workspace is stopped or stuck");
        staged_.erase(staged);
        idle_ = staged_.empty();
      }
      if (!let_go() || (too_long && !all)) return;
      std::this_thread::sleep_for(50us);
      continue;
    }
    // It may have been opened again before we had the lock.
    if (!is_due(*staged) || path_of(*staged) != path) continue;
    staged->slow = true;
    if (conclude(*staged, let_go)) {
      staged_.erase(staged);
      idle_ = staged_.empty();
    } else if (!let_go()) {
      return;
    }
  }
}

// False if it has let go, after which `staged` may be gone.
bool Staging::conclude(Staged& staged, const LetGo& let_go) {
  // Its directory may have been moved since, so it is judged anew.
  const std::string path = path_of(staged);
  const Site site = site_of(staged.parent.get(), path);
  const Status status = status_of(staged.file.get()).value_or(Status{});
  ::lseek(staged.file.get(), 0, SEEK_SET);
  auto bytes = read_all(staged.file.get(), Version::kMaxBytes);
  // Another name for it, or a writer in another job, could change it once it is in.
  const bool is_sole = status.stx_nlink == 0 && writers_of(staged.file.get()) == Writers::none;
  const Vetting::Content content{bytes.value_or(""), status.stx_mode & 07777U, is_sole ? staged.file.get() : -1};

  const auto [need, rule] = [&] {
    const auto names = guard_.names();
    const Verdict verdict = names->judge(path, Change::write);
    return std::pair(verdict.need, std::string(verdict.rule));
  }();
  Vetting::Finding finding = fail(Code::protected_path, bytes ? rule : bytes.error().message);
  if (bytes && need != Need::never) finding = vetting_.install(site, need, content, staged.removed, let_go);
  if (!finding) return false;
  if (*finding) return true;
  if (!site.at.file && staged.removed && need != Need::never) (void)vetting_.put(site, *staged.removed);
  // The writer has been told that all is well, and a run can last for hours.
  const std::string words = vetting_.turn_down(path, content, finding->error().message);
  say(staged.complaints.get(), cat("beneath: ", printable(cat(path, " was not written: ", words)), '\n'));
  return true;
}

}  // namespace beneath::broker
