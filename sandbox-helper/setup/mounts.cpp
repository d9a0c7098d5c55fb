#include "sandbox-helper/setup/mounts.hpp"

#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>
#include <list>
#include <set>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath {
namespace {

struct Mount {
  std::string path;
  Fd tree;
  bool is_directory = true;
};

Result<Fd> new_filesystem(const char* type, unsigned attributes, const char* option = nullptr,
                          const char* value = nullptr) {
  const Fd context = TRY(checked_fd(::fsopen(type, FSOPEN_CLOEXEC), type));
  if (option != nullptr) TRY(checked(::fsconfig(context.get(), FSCONFIG_SET_STRING, option, value, 0), type));
  TRY(checked(::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), type));
  return checked_fd(::fsmount(context.get(), FSMOUNT_CLOEXEC, attributes | MOUNT_ATTR_NOSUID), type);
}

Result<Fd> new_tmpfs() { return new_filesystem("tmpfs", MOUNT_ATTR_NODEV, "mode", "755"); }

Result<Fd> copy_tree(int source, const std::string& path, bool writable) {
  constexpr unsigned kWhole = AT_EMPTY_PATH | AT_RECURSIVE;
  Fd tree = TRY(checked_fd(::open_tree(source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | kWhole), path));
  mount_attr read_only{.attr_set = MOUNT_ATTR_RDONLY};
  if (!writable) TRY(checked(::mount_setattr(tree.get(), "", kWhole, &read_only, sizeof read_only), path));
  return tree;
}

// The new tree, while it is built.
class View {
 public:
  explicit View(Fd top) : top_(std::move(top)) {}
  int top() const { return top_.get(); }

  // Within a bound tree the name exists already, and making it fails harmlessly.
  void make_directory(std::string_view path) {
    if (path == "/" || !made_.emplace(path).second) return;
    make_directory(parent_of(path));
    ::mkdirat(top(), relative(path).c_str(), 0755);
  }

  bool make_link(const Link& link) {
    make_directory(parent_of(link.path));
    return made_.insert(link.path).second && ::symlinkat(link.target.c_str(), top(), relative(link.path).c_str()) == 0;
  }

  Result<> attach(const Mount& mount) {
    make_directory(mount.is_directory ? mount.path : parent_of(mount.path));
    const std::string name = relative(mount.path);
    if (!mount.is_directory) ::mknodat(top(), name.c_str(), S_IFREG | 0644, 0);
    const Fd point = TRY(open_beneath(top(), name, O_PATH));
    return checked(
        ::move_mount(mount.tree.get(), "", point.get(), "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
        mount.path);
  }

  // /dev is always a filesystem of our own, so the content is written there.
  Result<> attach(const StandIn& file) {
    constexpr const char* kDraft = "dev/stand-in";
    const Fd draft = TRY(open_at(top(), kDraft, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR));
    TRY(write_all(draft.get(), file.content));
    Fd tree = TRY(copy_tree(draft.get(), file.path, false));
    TRY(attach(Mount{file.path, std::move(tree), false}));
    return checked(::unlinkat(top(), kDraft, 0), kDraft);
  }

 private:
  static std::string relative(std::string_view path) { return std::string(path.substr(1)); }

  Fd top_;
  std::set<std::string, std::less<>> made_;
};

bool is_replaced(std::string_view path) { return is_within("/proc", path) || path == "/dev" || path == "/dev/pts"; }

// A place needs a mount of its own unless one further out shows it with the same rights or more.
bool needs_mount(const Place& place, const Places& places) {
  if (is_replaced(place.path)) return false;
  const bool under_private = is_within("/dev", place.path) || is_within("/tmp", place.path);
  if (!place.writable() && is_within("/etc", place.path)) return false;
  return std::ranges::none_of(places.list, [&](const Place& outer) {
    if (&outer == &place || !is_within(outer.path, place.path) || is_replaced(outer.path)) return false;
    if (outer.path == "/" && under_private) return false;
    if (outer.writable() != place.writable()) return outer.writable();
    return outer.path != place.path || &outer < &place;
  });
}

Result<std::list<Mount>> gather_mounts(const Places& places, const std::vector<Pin>& fixed) {
  std::list<Mount> mounts;
  const auto add = [&](const std::string& path, Result<Fd> tree, bool is_directory = true) -> Result<> {
    if (!tree) return Failure(tree.error());
    mounts.push_back({path, std::move(*tree), is_directory});
    return {};
  };
  TRY(add("/proc", new_filesystem("proc", MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC)));
  TRY(add("/dev/pts", new_filesystem("devpts", MOUNT_ATTR_NOEXEC, "ptmxmode", "666")));
  // As uid 0 only a list of its files is readable. Landlock sees to that; one mount is quicker than dozens.
  if (places.writable_around("/etc") == nullptr) {
    const Fd etc = TRY(open_at(AT_FDCWD, "/etc", O_PATH));
    TRY(add("/etc", copy_tree(etc.get(), "/etc", false)));
  }
  if (std::ranges::any_of(places.list, [](const Place& place) { return place.path == "/"; })) {
    for (const char* path : {"/dev", "/tmp"}) TRY(add(path, new_tmpfs()));
  }
  for (const Place& place : places.list) {
    if (!needs_mount(place, places)) continue;
    TRY(add(place.path, copy_tree(place.fd.get(), place.path, place.writable()), place.is_directory));
  }
  for (const Pin& pin : fixed) {
    const Fd source = open_resolved(AT_FDCWD, pin.path.c_str(), O_PATH, 0, RESOLVE_NO_SYMLINKS);
    struct stat status{};
    if (!source || ::fstat(source.get(), &status) != 0 || places.writable_around(pin.path) == nullptr) continue;
    const bool is_directory = S_ISDIR(status.st_mode);
    TRY(add(pin.path, copy_tree(source.get(), pin.path, is_directory && pin.kind == Pin::Kind::way), is_directory));
  }
  mounts.sort([](const Mount& a, const Mount& b) { return a.path.size() < b.path.size(); });
  return mounts;
}

// Returns the paths of the stand-ins. Nothing is made within a writable place, where it would reach the host.
Result<std::vector<std::string>> add_own_names(Spec& spec, const Places& places, View& view) {
  std::vector<std::string> paths;
  for (const auto* files : {&spec.stand_ins, &spec.view_files}) {
    for (const StandIn& file : *files) {
      if (places.writable_around(file.path) != nullptr) continue;
      TRY(view.attach(file));
      paths.push_back(file.path);
    }
  }
  for (const ViewLink& link : spec.view_links) {
    const auto shows = [&](const Place& place) { return is_within(place.path, link.path); };
    const auto leads = [&](const Link& other) { return is_within(other.path, link.path); };
    if (std::ranges::any_of(places.list, shows) || std::ranges::any_of(places.links, leads)) continue;
    const bool made = view.make_link({link.path, link.target});
    if (made && !link.variable.empty()) spec.env.push_back(cat(link.variable, '=', link.path));
  }
  return paths;
}

// Descriptors from before lead to the host's mounts, on which a caller's paths would not be found.
Result<> reopen(Places& places, bool private_tmp) {
  std::erase_if(places.list, [](const Place& place) { return is_replaced(place.path); });
  for (Place& place : places.list) {
    if (!place.writable() && &place != places.list.data()) continue;
    if (place.is_recorded) place.on_host = std::move(place.fd);
    place.fd = open_resolved(AT_FDCWD, place.path.c_str(), O_PATH, 0, RESOLVE_NO_SYMLINKS);
    if (!place.fd) return fail_errno(place.path);
  }
  if (private_tmp) TRY(places.add("/tmp", Place::Use::scratch));
  if (std::ranges::none_of(places.list, [](const Place& place) { return place.path == "/dev/shm"; })) {
    TRY(places.add("/dev/shm", Place::Use::scratch));
  }
  return places.add("/dev/pts", Place::Use::device);
}

}  // namespace

Result<> enter_mount_view(Spec& spec, Places& places, const std::vector<Pin>& fixed) {
  std::list<Mount> mounts = TRY(gather_mounts(places, fixed));
  const bool has_top = mounts.front().path == "/";
  View view(has_top ? std::move(mounts.front().tree) : TRY(new_tmpfs()));
  // The old tree stays underneath, out of reach without a capability. Unmounting it would cost more than all the rest.
  TRY(checked(::move_mount(view.top(), "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH), "the new root"));
  for (const Mount& mount : mounts) {
    if (mount.path != "/") TRY(view.attach(mount));
  }
  const auto is_granted = [&](std::string_view path) {
    return std::ranges::any_of(places.list, [&](const Place& place) { return place.path == path; });
  };
  for (const char* path : {"/tmp", "/dev/shm"}) {
    if (is_granted(path)) continue;
    view.make_directory(path);
    TRY(checked(::fchmodat(view.top(), path + 1, S_ISVTX | 0777, 0), path));
  }
  const std::vector<std::string> stand_ins = TRY(add_own_names(spec, places, view));
  for (const Link& link : places.links) view.make_link(link);
  for (const Link& link :
       {Link{"/dev/fd", "/proc/self/fd"}, Link{"/dev/stdin", "/proc/self/fd/0"}, Link{"/dev/stdout", "/proc/self/fd/1"},
        Link{"/dev/stderr", "/proc/self/fd/2"}, Link{"/dev/ptmx", "pts/ptmx"}}) {
    view.make_link(link);
  }
  // With /tmp granted for reading only, shared memory is the one private place left.
  const bool private_tmp = !is_granted("/tmp");
  TRY(checked(::fchdir(view.top()), "fchdir"));
  TRY(checked(::chroot("."), "chroot"));
  for (const std::string& path : stand_ins) TRY(places.add(path, Place::Use::read));
  return reopen(places, private_tmp);
}

}  // namespace beneath
