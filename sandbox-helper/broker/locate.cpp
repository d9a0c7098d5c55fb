#include "sandbox-helper/broker/locate.hpp"

#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/statfs.h>

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/kernel/limits.hpp"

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

// Succeeds only if the path has no link in it, which proves that it is the directory's true name.
Fd open_by_true_name(const Places& places, const std::string& directory) {
  const Place* place = places.writable_around(directory);
  const std::string rest = place != nullptr ? std::string(*relative_to(place->path, directory)) : directory;
  return open_resolved(place != nullptr ? place->fd.get() : AT_FDCWD, rest.c_str(), O_PATH | O_DIRECTORY, 0,
                       RESOLVE_NO_SYMLINKS);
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
  const std::string path = TRY(read_link(AT_FDCWD, path_of_fd(parent.get())));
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
  CallerResolver(TrappedCall& call, const Places& places) : call_(call), places_(places) {}

  Result<Location> to_last(Fd current, const std::string& text, Last last) {
    Parts parts(text);
    current = TRY(through(std::move(current), parts.directory));
    if (parts.is_dots()) {
      if (last == Last::entry) return error(EINVAL);
      return locate_object(places_, TRY(through(std::move(current), parts.name)));
    }
    if (!parts.follows(last) || !read_link(current.get(), parts.name)) return locate_in(places_, current, parts);
    const auto target = TRY(target_of(current, parts.name));
    if (target) return to_last(std::move(current), parts.trailing_slash ? *target + "/" : *target, Last::followed);
    return locate_object(places_,
                         TRY(open_at(current.get(), parts.name, O_PATH | (parts.trailing_slash ? O_DIRECTORY : 0))));
  }

 private:
  // Nothing for a link in /proc that stands for an open file, which only the kernel can follow.
  Result<std::optional<std::string>> target_of(const Fd& directory, const std::string& name) {
    if (++links_ > kMaxLinks) return error(ELOOP);
    struct statfs filesystem{};
    if (::fstatfs(directory.get(), &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC) {
      if (name == "self") return cat(TRY(call_.process()));
      if (name == "thread-self") return cat(TRY(call_.process()), "/task/", call_.tid());
      return std::nullopt;
    }
    return TRY(read_link(directory.get(), name));
  }

  Result<Fd> through(Fd current, std::string_view text) {
    if (text.starts_with('/')) current = TRY(open_at(AT_FDCWD, "/", O_PATH));
    for (const std::string_view part : split(text, '/')) {
      const std::string name(part);
      auto next = open_at(current.get(), name, O_PATH | O_DIRECTORY | O_NOFOLLOW);
      if (!next && read_link(current.get(), name)) {
        const auto target = TRY(target_of(current, name));
        next = target ? through(std::move(current), *target) : open_at(current.get(), name, O_PATH | O_DIRECTORY);
      }
      current = TRY(std::move(next));
    }
    return current;
  }

  TrappedCall& call_;
  const Places& places_;
  std::size_t links_ = 0;
};

// With openat2's restrictions the kernel does the walking, so that they mean just what they would have.
Result<Location> locate_restricted(const Places& places, const Fd& start, std::string text, Last last,
                                   std::uint64_t resolve) {
  for (std::size_t links = 0; links <= kMaxLinks; ++links) {
    Fd object =
        open_resolved(start.get(), text.c_str(), O_PATH | (last == Last::followed ? 0 : O_NOFOLLOW), 0, resolve);
    if (object) return locate_object(places, std::move(object));
    if (errno != ENOENT) return error(errno);
    const Parts parts(text);
    const Fd parent = open_resolved(start.get(), (parts.directory + ".").c_str(), O_PATH, 0, resolve);
    if (!parent) return error(errno);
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

Result<> Location::hold() {
  if (!object) object = TRY(open_at(parent.get(), name, O_PATH | O_NOFOLLOW | (trailing_slash ? O_DIRECTORY : 0)));
  return {};
}

Result<Location> locate_object(const Places& places, Fd object) {
  Location location;
  location.path = TRY(read_link(AT_FDCWD, path_of_fd(object.get())));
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
  if (resolve != 0) return locate_restricted(places, start, text, last, resolve);
  if (!text.starts_with('/') && !S_ISDIR(status_of(start.get()).value_or(Status{}).stx_mode)) return error(ENOTDIR);
  return CallerResolver(call, places).to_last(std::move(start), text, last);
}

}  // namespace beneath::broker
