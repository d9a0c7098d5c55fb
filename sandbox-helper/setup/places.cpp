#include "sandbox-helper/setup/places.hpp"

#include <linux/openat2.h>
#include <sys/stat.h>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "sandbox-helper/setup/private_dirs.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath {
namespace {

// uid 0 could enter what the root's owner, whom we have become, cannot.
Failure with_cause(const Spec& spec, const Error& error) {
  if (!spec.become || error.error_number != EACCES) return Failure(error);
  std::string closed = spec.root();
  while (closed != "/" && ::access(std::string(parent_of(closed)).c_str(), X_OK) != 0) closed = parent_of(closed);
  return fail(Code::permission_denied,
              cat("as uid 0, Beneath runs as the workspace's owner, uid ", spec.uid, ", who cannot enter ", closed,
                  "; move the workspace out of it, or make it yours: chown -R 0 ", shell_quote(spec.root())));
}

// One that Beneath has added by itself, as for a login, rather than one that the user has asked for.
bool is_own_grant(const Spec& spec, const Place& place) {
  const std::string_view name = last_component(place.path);
  return parent_of(place.path) == parent_of(spec.state_dir) && name.find("login.") != std::string_view::npos;
}

}  // namespace

Result<> Places::add(const std::string& path, Place::Use use) {
  Place place{normalize(path), use, open_resolved(AT_FDCWD, path.c_str(), O_PATH, 0, RESOLVE_NO_SYMLINKS)};
  if (!place.fd && errno == ELOOP) {
    Route route = trace_links(path);
    place.path = std::move(route.end);
    place.fd = open_resolved(AT_FDCWD, place.path.c_str(), O_PATH, 0, RESOLVE_NO_SYMLINKS);
    if (place.fd) links.insert(links.end(), route.links.begin(), route.links.end());
  }
  struct stat status{};
  if (!place.fd || ::fstat(place.fd.get(), &status) != 0) return fail_errno(path);
  place.is_directory = S_ISDIR(status.st_mode);
  if (place.writable() && (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))) place.use = Place::Use::device;
  list.push_back(std::move(place));
  return {};
}

void Places::close_unneeded() {
  for (Place& place : list) {
    if (!place.writable() && &place != list.data()) place.fd.reset();
  }
}

const Place* Places::writable_around(std::string_view path) const {
  const Place* innermost = nullptr;
  for (const Place& place : list) {
    if (!place.writable() || !is_within(place.path, path)) continue;
    if (innermost == nullptr || place.path.size() > innermost->path.size()) innermost = &place;
  }
  return innermost;
}

std::vector<std::string> Places::other_trees() const {
  std::vector<std::string> trees;
  for (const Place& place : list) {
    if (place.use == Place::Use::write && &place != list.data()) trees.push_back(place.path);
  }
  return trees;
}

Result<Places> open_places(const Spec& spec) {
  using Use = Place::Use;
  Places places;
  places.list.reserve(spec.grants.size() + 16);
  const Use workspace = spec.read_only ? Use::read : Use::write;
  if (auto added = places.add(spec.root(), workspace); !added) return with_cause(spec, added.error());
  if (!places.links.empty() || !places.list.front().is_directory) {
    return fail(Code::invalid_root, cat(spec.root(), " is no longer a directory"));
  }
  const Protection& names = spec.names;
  if (!names.common_dir.empty() && !is_within(names.root, names.common_dir))
    TRY(places.add(names.common_dir, workspace));
  TRY(places.add(spec.home(), Use::write));
  for (const Grant& grant : spec.grants) {
    if (grant.access == Access::name_only) {
      const Route route = trace_links(grant.path);
      places.links.insert(places.links.end(), route.links.begin(), route.links.end());
      continue;
    }
    const auto added = places.add(grant.path, grant.access == Access::write ? Use::write : Use::read);
    if (!added && grant.required) return Failure(added.error());
  }
  for (const std::string& socket : spec.allow_socket) TRY(places.add(socket, Use::socket));
  for (const char* device : {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}) {
    (void)places.add(device, Use::device);
  }
  for (Place& place : places.list) {
    place.is_recorded = spec.undo.limit > 0 && place.use == Use::write && !is_within(spec.state_dir, place.path) &&
                        !is_own_grant(spec, place);
  }
  places.undo_store = open_undo_store(spec);
  return places;
}

}  // namespace beneath
