#include "sandbox-helper/journal/restorer.hpp"

#include <sys/ioctl.h>

#include <cstdio>
#include <cstring>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/kernel/syscalls.hpp"
#include "sandbox-helper/broker/apply.hpp"
#include "sandbox-helper/journal/saving.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath::journal {
namespace {

using namespace broker;

class Restorer {
 public:
  Restorer(TrappedCall& call, Committer& committer, const Places& places)
      : call_(call), committer_(committer), places_(places) {}
  Restorer(Restorer&&) = delete;
  ~Restorer() {
    for (const auto& [id, closed] : opened_up_) ::chmod(path_of_fd(closed.first.get()).c_str(), closed.second);
  }

  Result<> carry_out(const Order& order) {
    Result<> done = attempt(order);
    if (done || done.error().error_number != EACCES) return done;
    const bool has_source = order.kind == Order::Kind::move || order.kind == Order::Kind::link;
    const bool opened_source = has_source && open_up(order.source);
    if (open_up(std::string(parent_of(order.path))) || opened_source) done = attempt(order);
    // Another name of the file may lie in any closed directory.
    while (!done && done.error().error_number == EACCES && open_up(committer_.closed_directory()))
      done = attempt(order);
    return done;
  }

 private:
  // What was at a protected name may go back there. Nothing else is let past the rules.
  static Author author_of(const Order& order) { return order.state.was_protected ? Author::user : Author::undo; }

  CallResult commit(Action action, const std::string& path, Author author, const std::string& source = "") {
    Mutation mutation{"restore", std::move(action), {.path = path}, {}, author};
    if (!mutation.is_on_names()) mutation.subject.last = Last::unfollowed;
    if (!source.empty()) mutation.source = Subject{.path = source};
    CallResult result = committer_.commit(
        call_, mutation, [](const Result<Entry>& entry) { return entry ? error(ENOENT) : Failure(entry.error()); });
    // Nobody is there for the kernel to answer.
    return result && result->proceeds() ? error(EACCES) : std::move(result);
  }

  // Gives us the run of the directories on the way, until the undo ends. False if none needed that.
  bool open_up(const std::string& path) {
    if (path.empty() || places_.writable_around(path) == nullptr) return false;
    const bool above = path != "/" && open_up(std::string(parent_of(path)));
    Fd directory = Viewer().open(path, O_PATH | O_DIRECTORY);
    const auto status = status_of(directory.get());
    if (!status || (status->stx_mode & S_IRWXU) == S_IRWXU) return above;
    const mode_t mode = status->stx_mode & 07777;
    if (!commit(SetMode{mode | S_IRWXU}, path, Author::user)) return above;
    opened_up_.try_emplace(id_of(*status), std::move(directory), mode);
    return true;
  }

  // `change` makes one change of the file, which is as `now` says.
  static Result<> set_metadata(const State& wanted, const State& now, const std::function<CallResult(Action)>& change) {
    const mode_t mode = wanted.stamp.mode;
    bool resets_mode = now.stamp.mode != mode;
    // We may not be of its group, and cannot give a file away.
    if (now.group != wanted.group) resets_mode |= change(SetOwner{~uid_t{0}, wanted.group}).has_value();
    if (now.flags != wanted.flags) TRY(change(SetInodeFlags{sys::kSetFlags, {.fsx_xflags = wanted.flags}}));
    if (now.attributes != wanted.attributes) {
      resets_mode = true;
      TRY(change(SetMode{(now.stamp.mode & 07777) | S_IRUSR | S_IWUSR}));
      for (const Attribute& present : now.attributes) {
        if (std::ranges::count(wanted.attributes, present.name, &Attribute::name) == 0)
          TRY(change(RemoveAttribute{present.name}));
      }
      // ACLs last, since one may take away our right to set the others.
      for (auto at = wanted.attributes.rbegin(); at != wanted.attributes.rend(); ++at)
        TRY(change(SetAttribute{at->name, at->value, 0}));
    }
    if (resets_mode && !S_ISLNK(mode)) TRY(change(SetMode{mode & 07777}));
    if (now.stamp.modified != wanted.stamp.modified) {
      const auto time = std::chrono::nanoseconds(wanted.stamp.modified);
      const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
      // Only a file's owner may.
      (void)change(SetTimes{{{{0, UTIME_OMIT}, {seconds.count(), (time - seconds).count()}}}});
    }
    return {};
  }

  // `file` is the one at the path, or nothing.
  Result<> adjust(const Order& order, Fd file = {}) {
    const bool is_ours = static_cast<bool>(file);
    Entry entry{locate_true_name(places_, order.path)};
    entry.object = std::move(file);
    if (!entry.object && !entry.parent) return error(errno);
    entry.file = entry.status();
    if (!entry.file) return error(errno);
    if (((entry.file->stx_mode ^ order.state.stamp.mode) & S_IFMT) != 0) return error(EEXIST);
    opened_up_.erase(id_of(*entry.file));
    const Opened now = open_and_describe(entry);
    return set_metadata(order.state, now.state, [&](Action action) {
      if (auto* flags = std::get_if<SetInodeFlags>(&action)) {
        std::uint32_t all = 0;
        ::ioctl(now.file.get(), FS_IOC_GETFLAGS, &all);
        flags->value.fsx_xflags |= all & ~kOwnersFlags;
      }
      // The commit point has opened ours for changing.
      return is_ours ? apply_to_file({"restore", std::move(action)}, entry.object.get())
                     : commit(std::move(action), order.path, author_of(order));
    });
  }

  // Moves the very file back out of the store, which needs no room and no time.
  CallResult take_back(const Order& order) {
    const MakeByHand put{[&](const Location& location) -> long {
      const Fd parent = open_parent_on_host(places_, location.path);
      return ::renameat2(places_.undo_store.get(), order.source.c_str(), parent.get(), location.name.c_str(),
                         RENAME_NOREPLACE);
    }};
    return commit(put, order.path, Author::undo);
  }

  Result<Fd> open_content(const Order& order) const {
    Entry saved{{.object = TRY(open_beneath(places_.undo_store.get(), order.source, O_PATH))}};
    saved.file = saved.status();
    return saved.file ? Result<Fd>(open_and_describe(saved).file) : error(errno);
  }

  Result<> fill(const Order& order, int content, int flags) {
    auto opened = commit(Open{O_WRONLY | O_NOFOLLOW | flags, S_IRUSR | S_IWUSR}, order.path, author_of(order));
    if (!opened && opened.error().error_number == EACCES && flags == O_TRUNC) {
      TRY(commit(SetMode{S_IRUSR | S_IWUSR}, order.path, author_of(order)));
      opened = commit(Open{O_WRONLY | O_NOFOLLOW | flags, 0}, order.path, author_of(order));
    }
    Fd file = TRY(std::move(opened)).descriptor;
    TRY(copy_bytes(content, file.get(), [&] { return call_.is_waiting(); }));
    return adjust(order, std::move(file));
  }

  Result<> make(const Order& order) {
    const mode_t mode = order.state.stamp.mode;
    const Author author = author_of(order);
    const bool by_move = order.state.is_original && !order.state.was_protected;
    // Before anything is removed to make way for it.
    const bool opens = S_ISREG(mode) && (!by_move || order.kind == Order::Kind::replace);
    Fd content = opens ? TRY(open_content(order)) : Fd();
    if (order.kind == Order::Kind::replace) {
      if (author != Author::user && committer_.protects(order.path)) return unvouched();
      TRY(commit(Remove{0}, order.path, Author::user));
    }
    if (S_ISDIR(mode)) return commit(MakeDirectory{S_IRWXU}, order.path, author).map([](const Reply&) {});
    if (!S_ISREG(mode)) {
      TRY(commit(S_ISLNK(mode) ? Action(MakeSymlink{order.state.target}) : MakeNode{mode, 0}, order.path, author));
      return adjust(order);
    }
    if (by_move && take_back(order)) return {};
    if (!content) content = TRY(open_content(order));
    return fill(order, content.get(), O_CREAT | O_EXCL);
  }

  static Failure unvouched() {
    return fail(Code::protected_path, "it is protected now, and was not when it was saved");
  }

  // The rules let some directories move only piece by piece.
  Result<> move(const std::string& from, const std::string& to) {
    const CallResult moved = commit(Rename{RENAME_NOREPLACE}, to, Author::undo, from);
    if (moved) return {};
    Entry entry{locate_true_name(places_, from)};
    entry.file = entry.status();
    if (moved.error().error_number != EXDEV || !entry.is(S_IFDIR)) return Failure(moved.error());
    const Opened directory = open_and_describe(entry);
    TRY(commit(MakeDirectory{S_IRWXU}, to, Author::undo));
    for (const DirEntry& child : TRY(list_directory(directory.file.get()))) {
      TRY(move(join_path(from, child.name), join_path(to, child.name)));
    }
    TRY(commit(Remove{AT_REMOVEDIR}, from, Author::undo));
    return adjust({.path = to, .state = directory.state});
  }

  Result<> attempt(const Order& order) {
    switch (order.kind) {
      case Order::Kind::move:
        return move(order.source, order.path);
      case Order::Kind::link:
        return commit(MakeLink{}, order.path, Author::undo, order.source) ? Result<>() : error(EACCES);
      case Order::Kind::remove: {
        // Taking away what a step has made puts nothing at a protected name.
        CallResult removed = commit(Remove{0}, order.path, Author::user);
        if (!removed && removed.error().error_number == EISDIR)
          removed = commit(Remove{AT_REMOVEDIR}, order.path, Author::user);
        return removed || removed.error().error_number == ENOENT ? Result<>() : Failure(removed.error());
      }
      case Order::Kind::rewrite:
        return fill(order, TRY(open_content(order)).get(), O_TRUNC);
      case Order::Kind::adjust:
        return adjust(order);
      default:
        return make(order);
    }
  }

  TrappedCall& call_;
  Committer& committer_;
  const Places& places_;
  std::map<FileId, std::pair<Fd, mode_t>> opened_up_;
};

}  // namespace

CallResult restore(TrappedCall& call, Committer& committer, Bounds& bounds) {
  std::string bytes(call.wide(3), '\0');
  TRY(call.read(call.wide(2), bytes.data(), bytes.size()));
  const auto orders = wire::decode<Orders>(bytes);
  if (!orders) return error(EINVAL);
  // An undo that cannot itself be recorded could destroy what cannot be brought back.
  TRY(committer.journal().begin_undo(*orders));
  Restorer restorer(call, committer, bounds.context().places);
  for (const Order& order : orders->list) {
    if (!call.is_waiting()) return error(ESRCH);
    const Result<> done = restorer.carry_out(order);
    if (done) continue;
    const Error& cause = done.error();
    bounds.log().note(Denial::Kind::not_served, "undo", order.path,
                      cause.error_number != 0 ? std::strerror(cause.error_number) : cause.message);
  }
  committer.journal().undo_is_whole();
  return Reply{};
}

}  // namespace beneath::journal
