#include "sandbox-helper/broker/survey.hpp"

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath::broker {
namespace {

Result<Entry> look_at(Result<Location> location, bool look = true) {
  Entry entry{TRY(std::move(location))};
  if (look) entry.file = entry.status();
  if (look && !entry.file) entry.why_missing = errno;
  return entry;
}

// It has lost the name by which it was opened, or never had one. Its other names, if any, decide what may be done.
bool is_nameless_inside(const Bounds& bounds, const Entry& entry) {
  if (entry.parent || entry.unsearchable || !entry.file) return false;
  if (entry.path.empty()) return true;
  // With namespaces, a stream from the host's /tmp only seems to lie in ours.
  const Place* place = bounds.context().places.writable_around(entry.path);
  const auto top = place != nullptr ? status_of(place->fd.get()) : std::nullopt;
  return top && (entry.file->stx_nlink == 0 || top->stx_mnt_id == entry.file->stx_mnt_id);
}

// Whether the caller has the file open for at least `access`. Each line of /proc tells of one open file at one instant.
bool holds_open(const TrappedCall& call, int file, std::optional<int> access) {
  const auto describe = [](const std::string& path) { return read_file(AT_FDCWD, path, 1 << 16).value_or(""); };
  const std::string wanted = describe(cat("/proc/self/fdinfo/", file));
  const std::string table = cat("/proc/", call.tid(), "/fdinfo/");
  const auto is_it = [&](const DirEntry& fd) {
    const std::string held = describe(table + fd.name);
    const int flags = parse_number<int>(proc_field(held, "flags"), 8).value_or(O_PATH);
    const bool enough = !access || (flags & O_ACCMODE) == O_RDWR || (flags & O_ACCMODE) == access;
    return (flags & O_PATH) == 0 && enough && proc_field(held, "ino") == proc_field(wanted, "ino") &&
           proc_field(held, "mnt_id") == proc_field(wanted, "mnt_id");
  };
  return std::ranges::any_of(list_directory(AT_FDCWD, table).value_or(std::vector<DirEntry>{}), is_it) &&
         call.is_waiting();
}

struct Surveyor {
  TrappedCall& call;
  const Bounds& bounds;
  const Mutation& mutation;

  Result<Entry> find(const Subject& subject, bool look = true) const {
    return screened(look_at(locate_subject(call, bounds, mutation.operation, subject), look));
  }

  // Anything can be opened with O_PATH, and the host may then remove it and go on using it. So where the host makes
  // files too, one without a name is the caller's only as far as the caller has it open already.
  Result<Entry> screened(Result<Entry> found, bool is_open = false) const {
    if (!found || found->parent || found->unsearchable || !found->file) return found;
    Entry& entry = *found;
    const Place* place = bounds.context().places.writable_around(entry.path);
    const bool shared = place != nullptr && place->use == Place::Use::shared;
    if (shared && bounds.context().shared->is_spent(entry.object.get())) entry.file->stx_nlink = 0;
    if (entry.path.starts_with("pipe:") || entry.path.starts_with("socket:")) entry.file->stx_nlink = 0;
    if (is_open || (!shared && (place != nullptr || entry.file->stx_nlink > 0))) return found;
    std::optional<int> access;
    if (mutation.is<Truncate, MakeLink>()) access = O_WRONLY;
    if (const auto* open = mutation.as<Open>())
      access = open->has(O_TRUNC) && !open->has(O_ACCMODE) ? O_RDWR : open->flags & O_ACCMODE;
    // The place of one that lies too deep to be named is unknown, but a mount view shows only what is ours to write.
    if (entry.path.empty() && bounds.context().plan.namespaces) return found;
    if (entry.path.empty()) access.reset();
    // The kernel decides about an open of anything outside.
    if ((place == nullptr && !entry.path.empty() && mutation.is<Open>()) ||
        holds_open(call, entry.object.get(), access))
      return found;
    entry.file.reset();
    entry.why_missing = mutation.is<Truncate>() ? EACCES : EPERM;
    return found;
  }

  CallResult leave_to_kernel(const Entry& entry, bool worth_noting) const {
    return bounds.leave_to_kernel(mutation.operation, entry, worth_noting);
  }

  Survey new_name() const {
    auto entry = find(mutation.subject, false);
    if (!entry) return unlocated(entry.error());
    if (!bounds.is_inside(*entry, true)) return leave_to_kernel(*entry, !entry->status());
    return Site{std::move(*entry)};
  }

  Survey removal() const {
    auto entry = find(mutation.subject);
    if (!entry) return unlocated(entry.error());
    if (!bounds.has_name_inside(*entry)) return leave_to_kernel(*entry, entry->file.has_value());
    if (!entry->file) return entry->why_missing == ENOENT ? CallResult(error(ENOENT)) : proceed();
    return Site{std::move(*entry)};
  }

  Survey link() const {
    auto from = screened(look_at(locate_subject(call, bounds, nullptr, *mutation.source)));
    auto to = find(mutation.subject);
    if (!from || !from->file || !to || to->file) return proceed();
    if (!bounds.is_inside(*to, true)) return leave_to_kernel(*to, true);
    if (from->trailing_slash && !from->is(S_IFDIR)) return error(ENOTDIR);
    // As between two filesystems, which makes programs copy instead.
    if (!is_in_writable_tree(bounds, *from)) return error(EXDEV);
    return Site{std::move(*to), std::move(*from)};
  }

  Survey rename(unsigned flags) const {
    auto from = find(*mutation.source);
    auto to = find(mutation.subject);
    if (!from || !from->file || !to) {
      // The kernel looks at both paths before it says that a name is missing.
      const auto only_missing = [](const Result<Entry>& end) {
        return (end ? end->why_missing : end.error().error_number) == ENOENT;
      };
      return only_missing(from) && only_missing(to) ? error(ENOENT) : proceed();
    }
    if (!bounds.has_name_inside(*from)) return leave_to_kernel(*from, true);
    if (!bounds.has_name_inside(*to, true)) return leave_to_kernel(*to, true);
    if (flags == RENAME_EXCHANGE && !to->file) return error(to->why_missing);
    return Site{std::move(*to), std::move(*from)};
  }

  Survey open(const Open& how) const {
    auto found = find(mutation.subject, !how.is_exclusive());
    if (!found) return Elsewhere{std::move(found)};
    Entry& entry = *found;
    // The kernel would say so, but what is opened again by its descriptor is not asked to be created.
    if (entry.object && how.is_exclusive()) return error(EEXIST);
    if (entry.is(S_IFDIR) && how.has(O_CREAT) && !how.has(O_DIRECTORY)) return error(EISDIR);
    const Place* place = bounds.context().places.writable_around(entry.path);
    const bool in_whole_place = place != nullptr && place->path == entry.path && how.has(Open::kTmpfile);
    if (!is_in_writable_tree(bounds, entry, true) && !(in_whole_place && entry.parent)) {
      return Elsewhere{std::move(found)};
    }
    if (entry.is(S_IFIFO) && !how.has(O_DIRECTORY) && !entry.trailing_slash) return Elsewhere{std::move(found)};
    if (!entry.file && !how.has(O_CREAT)) return error(entry.why_missing);
    // Programs of the host take no locks, so what is opened must be the very file that is judged.
    if (entry.file && !how.has(O_DIRECTORY) && !entry.trailing_slash && !entry.hold()) {
      // It has gone, so this is a creation after all.
      if (!how.has(O_CREAT)) return error(ENOENT);
      entry.file.reset();
    }
    return Site{std::move(entry)};
  }

  // Landlock sees none of these, so none is ever left to the kernel.
  Survey metadata(const Fd& file) const {
    auto location = file ? locate_object(bounds.context().places, Fd(::fcntl(file.get(), F_DUPFD_CLOEXEC, 0)))
                         : locate_subject(call, bounds, mutation.operation, mutation.subject);
    const Result<> held = location ? location->hold() : Failure(location.error());
    if (!held) return Failure(held.error());
    Entry entry = *screened(look_at(std::move(location)), static_cast<bool>(file));
    if (!entry.file) return error(entry.why_missing);
    // What has no name anywhere is nobody else's.
    if (is_in_writable_tree(bounds, entry) || (!entry.parent && entry.file->stx_nlink == 0) ||
        bounds.is_own_terminal(entry)) {
      return Site{std::move(entry)};
    }
    const bool writes = mutation.is<Truncate>();
    bounds.log().note(writes ? Denial::Kind::write : Denial::Kind::metadata, mutation.operation, entry.path);
    return error(writes ? EACCES : EPERM);
  }
};

}  // namespace

bool is_in_writable_tree(const Bounds& bounds, const Entry& entry, bool creating) {
  return bounds.is_inside(entry, creating) || is_nameless_inside(bounds, entry) || bounds.is_inside_unsearchable(entry);
}

Result<Fd> open_file_of(TrappedCall& call, const Host& host, int fd) {
  if (!host.pidfd_getfd) {
    TRY(call.require_open(fd));
    return call.open_place(fd);
  }
  Fd file = TRY(call.borrow(fd));
  if ((::fcntl(file.get(), F_GETFL) & O_PATH) != 0) return error(EBADF);
  return file;
}

Result<Location> locate_subject(TrappedCall& call, const Bounds& bounds, const char* operation,
                                const Subject& subject) {
  const Places& places = bounds.context().places;
  if (subject.may_be_empty && subject.path->empty()) return locate_object(places, TRY(call.open_place(subject.fd)));
  if (operation == nullptr) return locate(call, places, subject.fd, *subject.path, subject.last, subject.resolve);
  return bounds.find(call, operation, subject.fd, *subject.path, subject.last, subject.resolve);
}

bool has_same_path(const Places& places, const Entry& entry) {
  if (!entry.parent) return true;
  const std::string directory(parent_of(entry.path));
  if (read_link(AT_FDCWD, path_of_fd(entry.parent.get())) == directory) return true;
  // It may be spelled otherwise, or lie too deep for the kernel to name.
  const Fd named = open_by_true_name(places, directory);
  return named &&
         id_of(status_of(named.get()).value_or(Status{})) == id_of(status_of(entry.parent.get()).value_or(Status{}));
}

bool is_still_there(Entry& entry) {
  if (!entry.parent && entry.file->stx_nlink == 0) return true;
  const auto now = entry.status();
  if (!now || id_of(*now) != id_of(*entry.file)) return false;
  entry.file = now;
  if (!entry.object || (!entry.parent && !entry.unsearchable)) return true;
  // An unlink by the host lowers the count of links a moment before the name goes, so the one that is left may be
  // outside.
  if (entry.parent && !entry.is(S_IFDIR)) entry.await_other_changes();
  const auto path = read_link(AT_FDCWD, path_of_fd(entry.object.get()));
  if (!entry.parent) return path == entry.path;
  const auto named = status_of(entry.parent.get(), entry.name.c_str());
  const bool unlinked = path && *path != entry.path && path->ends_with(" (deleted)");
  return !unlinked && named && id_of(*named) == id_of(*now);
}

Survey survey(TrappedCall& call, const Bounds& bounds, const Mutation& mutation, const Fd& file) {
  const Surveyor surveyor{call, bounds, mutation};
  if (const auto* open = mutation.as<Open>()) return surveyor.open(*open);
  if (mutation.only_makes_name()) return surveyor.new_name();
  if (mutation.is<Remove>()) return surveyor.removal();
  if (mutation.is<MakeLink>()) return surveyor.link();
  if (const auto* rename = mutation.as<Rename>()) return surveyor.rename(rename->flags);
  return surveyor.metadata(file);
}

}  // namespace beneath::broker
