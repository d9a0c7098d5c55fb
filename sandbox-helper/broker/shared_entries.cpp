#include "sandbox-helper/broker/shared_entries.hpp"

#include <cstdio>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/broker/apply.hpp"

namespace beneath::broker {
namespace {

bool is_in_temp(const Bounds& bounds, const Entry& entry) {
  return bounds.is_shared_entry(entry) && parent_of(entry.path) == SharedDirs::kTemp;
}

// What can be opened for reading, and so needs a Landlock rule.
bool needs_rule(mode_t type) { return type == S_IFREG || type == S_IFDIR || type == S_IFIFO; }

// The type and mode that a call asks for, or 0.
mode_t requested_mode(const Mutation& mutation, const Entry& entry) {
  if (!creates_name(mutation, entry)) return 0;
  if (const auto* open = mutation.as<Open>()) return S_IFREG | (open->mode & ALLPERMS);
  if (const auto* made = mutation.as<MakeDirectory>()) return S_IFDIR | (made->mode & (ACCESSPERMS | S_ISVTX));
  const auto* node = mutation.as<MakeNode>();
  if (node == nullptr || entry.trailing_slash) return 0;
  return (node->mode & S_IFMT) == 0 ? node->mode | S_IFREG : node->mode;
}

CallResult make_from_spare(TrappedCall& call, const Bounds& bounds, const Mutation& mutation, const Entry& entry,
                           const std::function<CallResult()>& plainly) {
  const SharedDirs& shared = *bounds.context().shared;
  const mode_t mode = requested_mode(mutation, entry) & ~TRY(call.state()).umask;
  if (entry.status()) return error(EEXIST);
  if (errno != ENOENT) return error(errno);
  if (call.has_own_domain()) {
    // Only the kernel knows what that allows.
    TRY(plainly());
    ::unlinkat(entry.parent.get(), entry.name.c_str(), S_ISDIR(mode) ? AT_REMOVEDIR : 0);
  }
  const auto spare = shared.take_spare(mode & S_IFMT);
  if (!spare) {
    bounds.log().note(Denial::Kind::not_served, mutation.operation, entry.path,
                      "without namespaces a run can have only so many entries in /tmp itself; $TMPDIR has no limit");
    return Failure(spare.error());
  }
  const auto place = [&]() -> CallResult {
    const auto* open = mutation.as<Open>();
    Reply reply;
    if (open != nullptr) {
      const Fd inode = TRY(open_at(shared.slot(), *spare, O_PATH | O_NOFOLLOW));
      reply = TRY(reopen(inode.get(), open->flags & ~(O_EXCL | O_TRUNC)));
    }
    // A directory that moves must be writable.
    TRY(relay(::fchmodat(shared.slot(), spare->c_str(), (mode & ALLPERMS) | (S_ISDIR(mode) ? S_IWUSR : 0), 0)));
    TRY(relay(::renameat2(shared.slot(), spare->c_str(), entry.parent.get(), entry.name.c_str(), RENAME_NOREPLACE)));
    if (S_ISDIR(mode) && (mode & S_IWUSR) == 0) ::fchmodat(entry.parent.get(), entry.name.c_str(), mode & ALLPERMS, 0);
    return reply;
  };
  CallResult result = place();
  if (!result)
    ::renameat(shared.slot(), spare->c_str(), shared.slot(), SharedDirs::spent_name(shared.slot(), *spare).c_str());
  return result;
}

// For a change that takes a name away from the file at `entry`.
CallResult drop_name(TrappedCall& call, const Bounds& bounds, const Mutation& mutation, const Entry& entry,
                     const std::function<CallResult()>& plainly) {
  const SharedDirs& shared = *bounds.context().shared;
  const int parent = entry.parent.get();
  const mode_t type = entry.file->stx_mode & S_IFMT;
  if (type != S_IFDIR && entry.file->stx_nlink > 1) return plainly();
  const bool reusable = is_in_temp(bounds, entry) && needs_rule(type);
  const std::string spent = SharedDirs::spent_name(parent, entry.name);

  const auto* remove = mutation.as<Remove>();
  if (reusable && type == S_IFDIR && remove != nullptr && remove->flags == AT_REMOVEDIR && !call.has_own_domain()) {
    const auto entries = list_directory(parent, entry.name);
    if (entries && entries->empty() && ::renameat(parent, entry.name.c_str(), shared.slot(), spent.c_str()) == 0)
      return Reply{};
  }
  const bool kept =
      reusable && type != S_IFDIR && ::linkat(parent, entry.name.c_str(), shared.slot(), spent.c_str(), 0) == 0;
  const Fd inode = kept ? Fd() : TRY(open_at(parent, entry.name, O_PATH | O_NOFOLLOW));
  CallResult result = plainly();
  if (kept && !result) ::unlinkat(shared.slot(), spent.c_str(), 0);
  if (!kept && result) shared.disown(inode.get(), "");
  if (kept && result && type == S_IFREG) shared.free_space(spent);
  return result;
}

}  // namespace

std::optional<CallResult> apply_in_shared(TrappedCall& call, const Bounds& bounds, const Mutation& mutation,
                                          const Site& site, const std::function<CallResult()>& plainly) {
  const auto& [to, from] = site;
  const auto* rename = mutation.as<Rename>();
  const bool exchange = rename != nullptr && rename->flags == RENAME_EXCHANGE;
  if (!bounds.is_shared_entry(to) && !bounds.is_shared_entry(from)) return std::nullopt;
  if (!mutation.is_on_names() && !creates_name(mutation, to)) return std::nullopt;

  // A program of the host that writes to a name in such a directory would follow it, wherever it leads.
  if (bounds.is_shared_entry(to) && (mutation.is<MakeSymlink>() || from.is(S_IFLNK)) && !to.status()) {
    bounds.log().note(Denial::Kind::not_served, mutation.operation, to.path,
                      "without namespaces, a symlink there could mislead the host's programs; use $TMPDIR");
    return error(EPERM);
  }
  if (from.file && parent_of(from.path) != parent_of(to.path)) {
    // Only a spare can be read in /tmp, and only there is it found again. Programs answer this by copying, as when
    // /tmp is another filesystem.
    const std::string_view directory = parent_of(from.path);
    const bool goes_below = rename != nullptr && !exchange && !bounds.is_shared_entry(to) &&
                            bounds.context().places.writable_around(to.path)->path == directory &&
                            (from.is(S_IFDIR) || from.file->stx_nlink == 1);
    const bool enters = bounds.is_shared_entry(to) && !bounds.is_shared_entry(from) && !exchange && !from.is(S_IFLNK) &&
                        !(is_in_temp(bounds, to) && needs_rule(from.file->stx_mode & S_IFMT));
    if (!goes_below && !enters) return error(EXDEV);
    if (goes_below) {
      CallResult result = plainly();
      if (result) bounds.context().shared->disown(to.parent.get(), to.name);
      return result;
    }
  }
  if (is_in_temp(bounds, to) && needs_rule(requested_mode(mutation, to) & S_IFMT)) {
    return make_from_spare(call, bounds, mutation, to, plainly);
  }
  const bool replaces = rename != nullptr && rename->flags == 0 && to.file && id_of(*to.file) != id_of(*from.file);
  CallResult result = replaces || mutation.is<Remove>() ? drop_name(call, bounds, mutation, to, plainly) : plainly();
  for (const Entry* entry : {&to, exchange ? &from : nullptr}) {
    if (result && entry != nullptr && !mutation.is<Remove>()) bounds.note_made(*entry);
  }
  return result;
}

}  // namespace beneath::broker
