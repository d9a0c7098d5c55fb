#include "sandbox-helper/broker/locate.hpp"

#include <dirent.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/statfs.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <map>
#include <ranges>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/pending_path.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath::broker {
namespace {

struct Parts {
  std::string directory;  // Empty, or ending in a slash.
  std::string name;
  bool trailing_slash;

  explicit Parts(std::string_view text) : trailing_slash(text.ends_with('/')) {
    const std::string_view trimmed = text.substr(0, text.find_last_not_of('/') + 1);
    name = trimmed.empty() ? "." : last_component(trimmed);
    directory = trimmed.empty() ? "/" : trimmed.substr(0, trimmed.size() - name.size());
  }
  bool is_dots() const { return name == "." || name == ".."; }
  bool follows(Last last) const { return last == Last::followed || (last == Last::unfollowed && trailing_slash); }
};

// The kernel names nothing that lies deeper than PATH_MAX, so such a directory is climbed out of. Calls come in runs
// in one place, and the last answer shortens the climb.
Result<std::string> name_deep_directory(const Places& places, int directory) {
  thread_local std::string last;
  std::map<FileId, std::string> known;
  for (const std::string& path : {last, std::string(parent_of(last))}) {
    const auto status = path.starts_with('/') ? status_of(open_by_true_name(places, path).get()) : std::nullopt;
    if (status) known[id_of(*status)] = path;
  }
  std::vector<std::string> names;
  Result<std::string> top = error(ENAMETOOLONG);
  for (Fd current = TRY(open_at(directory, ".", O_PATH));;) {
    const FileId id = id_of(status_of(current.get()).value_or(Status{}));
    top = known.contains(id) ? known[id] : read_link(AT_FDCWD, path_of_fd(current.get()));
    if (top || top.error().error_number != ENAMETOOLONG) break;
    current = TRY(open_at(current.get(), "..", O_RDONLY));
    const auto entries = TRY(list_directory(current.get()));
    const auto found = std::ranges::find_if(entries, [&](const DirEntry& entry) {
      return entry.type == DT_DIR && id_of(status_of(current.get(), entry.name.c_str()).value_or(Status{})) == id;
    });
    if (found == entries.end()) return error(ENOENT);
    names.push_back(found->name);
  }
  last = TRY(std::move(top));
  for (const std::string& name : std::views::reverse(names)) last.append("/").append(name);
  return last;
}

// Empty for a file that lies too deep, and so has to be searched for.
Result<std::string> name_by_kernel(const Places& places, int fd) {
  auto path = read_link(AT_FDCWD, path_of_fd(fd));
  if (path || path.error().error_number != ENAMETOOLONG) return path;
  return S_ISDIR(status_of(fd).value_or(Status{}).stx_mode) ? name_deep_directory(places, fd) : "";
}

// The common case, in three system calls: no link and no "..".
std::optional<Location> locate_plainly(TrappedCall& call, const Places& places, int directory, const Parts& parts,
                                       Last last) {
  if (parts.is_dots() || parts.directory.find("..") != std::string::npos) return std::nullopt;
  std::string base;
  if (!parts.directory.starts_with('/')) {
    base = call.name_of(directory).value_or("");
    if (!base.starts_with('/') || base.ends_with(" (deleted)")) return std::nullopt;
  }
  base = normalize(cat(base, "/", parts.directory));
  Fd parent = open_by_true_name(places, base);
  char byte = 0;
  if (!parent || (parts.follows(last) && ::readlinkat(parent.get(), parts.name.c_str(), &byte, 1) >= 0))
    return std::nullopt;
  return Location{std::move(parent), parts.name, parts.trailing_slash, join_path(base, parts.name)};
}

Result<Location> locate_in(const Places& places, const Fd& parent, const Parts& parts) {
  // A directory that its name does not lead to has been removed, or is not in this view.
  const std::string path = TRY(name_by_kernel(places, parent.get()));
  Fd named = open_by_true_name(places, path);
  if (!named) {
    const bool unsearchable = errno == EACCES;
    named = TRY(open_at(parent.get(), ".", O_PATH));
    if (!unsearchable) return error(ENOENT);
  }
  return Location{std::move(named), parts.name, parts.trailing_slash, join_path(path, parts.name)};
}

class CallerResolver {
 public:
  CallerResolver(TrappedCall& call, const Places& places, Fd start, const std::string& text)
      : call_(call), places_(places), current_(std::move(start)), pending_(text) {}

  Result<Location> run(Last last) {
    while (!pending_.empty()) {
      const PendingPath::Component next = pending_.take();
      if (next.is_top()) current_ = TRY(open_at(AT_FDCWD, "/", O_PATH));
      const std::string name(next.is_top() ? "." : next.name);
      if (!pending_.at_last_name()) {
        if (!next.is_top() && !name.empty()) TRY(enter(name));
        continue;
      }
      const Parts parts(pending_.empty() ? name : name + "/");
      if (parts.is_dots() && last == Last::entry) return error(EINVAL);
      if (!parts.is_dots()) {
        const Fd link = parts.follows(last) ? open_link(name) : Fd();
        if (!link) return locate_in(places_, current_, parts);
        if (TRY(follow(link, name))) continue;
      }
      const int flags = O_PATH | (parts.trailing_slash ? O_DIRECTORY : 0);
      return locate_object(places_, TRY(open_at(current_.get(), name, flags)));
    }
    return error(ENOENT);
  }

 private:
  // Empty if it is no link.
  Fd open_link(const std::string& name) const {
    Fd entry(::openat(current_.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    return entry && S_ISLNK(status_of(entry.get()).value_or(Status{}).stx_mode) ? std::move(entry) : Fd();
  }

  // False for a link in /proc that stands for an open file, which only the kernel can follow.
  Result<bool> follow(const Fd& link, const std::string& name) {
    struct statfs filesystem{};
    if (::fstatfs(link.get(), &filesystem) != 0 || filesystem.f_type != PROC_SUPER_MAGIC) {
      TRY(pending_.follow(link.get()));
      return true;
    }
    std::string target;
    if (name == "self" || name == "thread-self") target = cat(TRY(call_.process()));
    if (name == "thread-self") target += cat("/task/", call_.tid());
    if (target.empty()) TRY(require_own_process());
    return !TRY(pending_.follow(link.get(), std::move(target))).empty();
  }

  // The kernel would let us into our own descriptors, and into those of the helper's other jobs.
  Result<> require_own_process() const {
    const std::string directory = TRY(read_link(AT_FDCWD, path_of_fd(current_.get())));
    const auto parts = split(directory, '/');
    const auto process = parts.size() > 1 ? parse_number<pid_t>(parts[1]) : std::nullopt;
    const bool own = !process || *process == TRY(call_.process()) || descends_from(*process, ::getpid());
    return own ? Result<>() : error(EACCES);
  }

  Result<> enter(const std::string& name) {
    auto next = open_at(current_.get(), name, O_PATH | O_DIRECTORY | O_NOFOLLOW);
    if (const Fd link = next ? Fd() : open_link(name)) {
      if (TRY(follow(link, name))) return {};
      next = open_at(current_.get(), name, O_PATH | O_DIRECTORY);
    }
    current_ = TRY(std::move(next));
    return {};
  }

  TrappedCall& call_;
  const Places& places_;
  Fd current_;
  PendingPath pending_;
};

// With openat2's restrictions the kernel does the walking, so that they mean just what they would have.
Result<Location> locate_restricted(const Places& places, const Fd& start, std::string text, Last last,
                                   std::uint64_t resolve) {
  for (std::size_t links = 0; links <= PendingPath::kMaxLinks; ++links) {
    Fd object =
        open_resolved(start.get(), text.c_str(), O_PATH | (last == Last::followed ? 0 : O_NOFOLLOW), 0, resolve);
    if (object) return locate_object(places, std::move(object));
    if (errno != ENOENT) return error(errno);
    const Parts parts(text);
    const Fd parent = open_resolved(start.get(), (parts.directory + ".").c_str(), O_PATH, 0, resolve);
    if (!parent) return error(errno);
    // Its directory has turned up since.
    if (parts.is_dots()) continue;
    const auto dangling = read_link(parent.get(), parts.name);
    if (!dangling) return locate_in(places, parent, parts);
    text = dangling->starts_with('/') ? *dangling : parts.directory + *dangling;
  }
  return error(ELOOP);
}

}  // namespace

std::optional<Status> status_of(int fd, const char* name) {
  Status status{};
  if (::statx(fd, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &status) != 0) {
    return std::nullopt;
  }
  return status;
}

FileId id_of(const Status& status) {
  return {status.stx_dev_major, status.stx_dev_minor, status.stx_ino, status.stx_btime.tv_sec,
          status.stx_btime.tv_nsec};
}

Fd open_by_true_name(const Places& places, const std::string& directory) {
  const Place* place = places.writable_around(directory);
  std::string_view rest = place != nullptr ? *relative_to(place->path, directory) : directory;
  Fd current;
  for (int from = place != nullptr ? place->fd.get() : AT_FDCWD;; from = current.get()) {
    const std::size_t length = rest.size() < PATH_MAX ? rest.size() : rest.rfind('/', PATH_MAX - 1);
    current =
        open_resolved(from, std::string(rest.substr(0, length)).c_str(), O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
    if (!current || length >= rest.size()) return current;
    rest.remove_prefix(length + 1);
  }
}

Location locate_true_name(const Places& places, const std::string& path) {
  return {open_by_true_name(places, std::string(parent_of(path))), std::string(last_component(path)), false, path};
}

void Location::await_other_changes() const {
  // It always fails, but only once it has the directory's lock.
  ::renameat2(parent.get(), name.c_str(), parent.get(), name.c_str(), RENAME_NOREPLACE);
}

Result<> Location::hold() {
  if (!object) object = TRY(open_at(parent.get(), name, O_PATH | O_NOFOLLOW | (trailing_slash ? O_DIRECTORY : 0)));
  return {};
}

Result<Location> locate_object(const Places& places, Fd object) {
  Location location;
  location.path = TRY(name_by_kernel(places, object.get()));
  location.object = std::move(object);
  if (!location.path.starts_with('/')) return location;
  // The kernel's name for it counts only if that name leads to it now.
  location.name = location.path == "/" ? "." : last_component(location.path);
  location.parent = open_by_true_name(places, std::string(parent_of(location.path)));
  const auto named = location.parent ? status_of(location.parent.get(), location.name.c_str()) : std::nullopt;
  location.unsearchable = !named && errno == EACCES && !location.path.ends_with(" (deleted)");
  const auto held = status_of(location.object.get());
  if (!named || !held || id_of(*named) != id_of(*held)) location.parent.reset();
  return location;
}

Result<Location> locate(TrappedCall& call, const Places& places, int directory, const std::string& text, Last last,
                        std::uint64_t resolve) {
  if (text.empty()) return error(ENOENT);
  const Parts parts(text);
  constexpr std::uint64_t kMetByPlainPaths = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_MAGICLINKS;
  if (resolve == 0 || ((resolve & ~kMetByPlainPaths) == 0 && !text.starts_with('/'))) {
    if (auto plain = locate_plainly(call, places, directory, parts, last)) return std::move(*plain);
  }
  Fd start = TRY(call.open_place(text.starts_with('/') && (resolve & RESOLVE_IN_ROOT) == 0 ? AT_FDCWD : directory));
  if (resolve != 0) return locate_restricted(places, start, text, last, resolve | RESOLVE_NO_MAGICLINKS);
  if (!text.starts_with('/') && !S_ISDIR(status_of(start.get()).value_or(Status{}).stx_mode)) return error(ENOTDIR);
  return CallerResolver(call, places, std::move(start), text).run(last);
}

}  // namespace beneath::broker
