#include "sandbox-helper/broker/name_calls.hpp"

#include <cstdio>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/protect/unnamed_repository.hpp"

namespace beneath::broker {
namespace {

bool has_entries(const Location& location) {
  const auto listing = open_at(location.parent.get(), location.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  return listing && !list_directory(listing->get()).value_or(std::vector<DirEntry>{}).empty();
}

}  // namespace

Result<Location> NameCalls::find(TrappedCall& call, const char* operation, PathArgument path, Last last) {
  return gate_.find(call, operation, path.directory, TRY(call.read_text(path.address)), last);
}

CallResult NameCalls::create(TrappedCall& call, const char* operation, int directory, const std::string& text,
                             Change change, const std::function<long(const Location&)>& make) {
  const Turn turn = gate_.take_turn();
  const auto location = gate_.find(call, operation, directory, text, Last::entry);
  if (!location) return unlocated(location.error());
  if (!gate_.is_inside(*location, true)) return gate_.leave_to_kernel(operation, *location, !location->status());
  if (auto rule = gate_.objection(*location, change)) {
    if (location->status()) return error(EEXIST);
    return gate_.refuse(operation, location->path, std::move(*rule));
  }
  TRY(call.assume_umask());
  CallResult answer = relay(make(*location));
  if (answer) gate_.note_made(*location);
  return answer;
}

CallResult NameCalls::mkdir(TrappedCall& call, PathArgument path, mode_t mode) {
  return create(call, "mkdir", path.directory, TRY(call.read_text(path.address)), Change::make_directory,
                [&](const Location& location) {
                  const int result = ::mkdirat(location.parent.get(), location.name.c_str(), mode);
                  if (result == 0) gate_.names().note_new_directory(location.path);
                  return result;
                });
}

CallResult NameCalls::mknod(TrappedCall& call, PathArgument path, mode_t mode, dev_t device) {
  // The kernel judges the type before it looks at the path.
  if (::mknodat(-1, "", mode, device) != 0 && errno != ENOENT) return error(errno);
  return create(call, "mknod", path.directory, TRY(call.read_text(path.address)), Change::write,
                [&](const Location& location) {
                  return ::mknodat(location.parent.get(), location.spelled().c_str(), mode, device);
                });
}

CallResult NameCalls::symlink(TrappedCall& call, std::uint64_t target_address, PathArgument path) {
  const std::string target = TRY(call.read_text(target_address));
  if (target.empty()) return error(ENOENT);
  const std::string text = TRY(call.read_text(path.address));
  // git init makes this link to learn whether links work.
  const std::string_view name = last_component(text);
  const bool is_git_probe = target == "testing" && name.size() == 7 && name.starts_with('t');
  return create(call, "symlink", path.directory, text, is_git_probe ? Change::make_probe_link : Change::make_link,
                [&](const Location& location) {
                  return ::symlinkat(target.c_str(), location.parent.get(), location.spelled().c_str());
                });
}

CallResult NameCalls::unlink(TrappedCall& call, PathArgument path, int flags) {
  if ((flags & ~AT_REMOVEDIR) != 0) return error(EINVAL);
  const Turn turn = gate_.take_turn();
  const auto location = find(call, "remove", path);
  if (!location) return unlocated(location.error());
  if (!gate_.is_inside(*location)) return gate_.leave_to_kernel("remove", *location, location->status().has_value());
  if (auto rule = gate_.names().forbids(location->path, Change::remove)) {
    if (!location->status()) return error(ENOENT);
    // Programs try this on the parents of what they have removed, as `git stash` does on .git. It is no denial.
    if (flags == AT_REMOVEDIR && has_entries(*location)) return error(ENOTEMPTY);
    return gate_.refuse("remove", location->path, std::move(*rule));
  }
  return relay(::unlinkat(location->parent.get(), location->spelled().c_str(), flags));
}

CallResult NameCalls::link(TrappedCall& call, PathArgument from_path, PathArgument to_path, int flags) {
  if ((flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)) != 0) return error(EINVAL);
  const std::string text = TRY(call.read_text(from_path.address));
  const Turn turn = gate_.take_turn();
  const Places& places = gate_.context().places;
  const auto from = text.empty() && (flags & AT_EMPTY_PATH) != 0
                        ? locate_object(places, TRY(call.open_place(from_path.directory)))
                        : locate(call, places, from_path.directory, text,
                                 (flags & AT_SYMLINK_FOLLOW) != 0 ? Last::followed : Last::unfollowed);
  const auto to = find(call, "link", to_path);
  const auto status = from ? from->status() : std::nullopt;
  if (!status || !to || to->status()) return proceed();
  if (!gate_.is_inside(*to, true)) return gate_.leave_to_kernel("link", *to, true);
  if (from->trailing_slash && !S_ISDIR(status->stx_mode)) return error(ENOTDIR);
  // As between two filesystems, which makes programs copy instead. A file from O_TMPFILE has no name to judge.
  const bool nameless = !from->parent && gate_.has_only_own_names(*status);
  if (!nameless && !gate_.is_inside(*from) && !gate_.is_inside_unsearchable(*from)) return error(EXDEV);
  if (!nameless && !S_ISDIR(status->stx_mode)) TRY(gate_.permit("link", *from, Change::write));

  const auto kind = gate_.names().vetted_as(to->path);
  if (kind && from->parent && S_ISREG(status->stx_mode)) {
    TRY(vetting_.install(*kind, *from, *to, false));
    return Reply{};
  }
  TRY(gate_.permit("link", *to, S_ISLNK(status->stx_mode) ? Change::make_link : Change::write));
  const std::string name = to->spelled();
  CallResult answer =
      relay(!from->parent ? ::linkat(AT_FDCWD, path_of_fd(from->object.get()).c_str(), to->parent.get(), name.c_str(),
                                     AT_SYMLINK_FOLLOW)
                          : ::linkat(from->parent.get(), from->name.c_str(), to->parent.get(), name.c_str(), 0));
  if (answer) {
    gate_.note_linked(*status);
    gate_.note_made(*to);
  }
  return answer;
}

Result<> NameCalls::permit_move(const Location& from, const Location& to, const Status& status) {
  ProtectedNames& names = gate_.names();
  auto rule = names.forbids_move(from.path, to.path, status.stx_mode & S_IFMT);
  if (!rule) return completes_repository(to.path) ? gate_.permit("rename", to, Change::make_directory) : Result<>();
  if (names.forbids(from.path, Change::remove)) return gate_.refuse("rename", from.path, std::move(*rule));
  // mv answers this by copying, and each file is then judged as it is made.
  if (S_ISDIR(status.stx_mode) && names.must_be_copied(from.path, to.path) &&
      !names.forbids(to.path, Change::make_directory)) {
    return error(EXDEV);
  }
  return gate_.refuse("rename", to.path, std::move(*rule));
}

CallResult NameCalls::rename(TrappedCall& call, PathArgument from_path, PathArgument to_path, unsigned flags) {
  const bool exchange = flags == RENAME_EXCHANGE;
  // A whiteout would leave a new entry behind.
  if (flags != 0 && flags != RENAME_NOREPLACE && !exchange) return proceed();
  const Turn turn = gate_.take_turn();
  const auto from = find(call, "rename", from_path);
  const auto to = find(call, "rename", to_path);
  const auto status = from ? from->status() : std::nullopt;
  if (!status || !to) {
    // The kernel looks at both paths before it says that a name is missing.
    const auto only_missing = [](const Result<Location>& end) {
      return end ? end->status() || errno == ENOENT : end.error().error_number == ENOENT;
    };
    return only_missing(from) && only_missing(to) ? error(ENOENT) : proceed();
  }
  if (!gate_.is_inside(*from)) return gate_.leave_to_kernel("rename", *from, true);
  if (!gate_.is_inside(*to, true)) return gate_.leave_to_kernel("rename", *to, true);

  const auto kind = gate_.names().vetted_as(to->path);
  if (kind && !exchange && S_ISREG(status->stx_mode) && from->path != to->path) {
    TRY(gate_.permit("rename", *from, Change::remove));
    TRY(vetting_.install(*kind, *from, *to, flags != RENAME_NOREPLACE));
    return relay(::unlinkat(from->parent.get(), from->name.c_str(), 0));
  }
  TRY(permit_move(*from, *to, *status));
  if (exchange) {
    const auto other = to->status();
    if (!other) return error(errno);
    TRY(permit_move(*to, *from, *other));
  }
  CallResult answer =
      relay(::renameat2(from->parent.get(), from->spelled().c_str(), to->parent.get(), to->spelled().c_str(), flags));
  if (answer) gate_.note_made(*to);
  if (answer && exchange) gate_.note_made(*from);
  return answer;
}

}  // namespace beneath::broker
