#include "sandbox-helper/broker/bounds.hpp"

#include <fcntl.h>

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath::broker {
namespace {

std::string_view first_below(const Place& place, std::string_view path) {
  return path.substr(0, path.find('/', place.path.size() + 1));
}

// The host's programs look for these names in /tmp, and trust what they find or leave their own files in it.
bool is_meeting_place(std::string_view name) {
  return is_listed(
      "beneath-* tmux-* hsperfdata_* emacs* krb5cc_* .java_pid* .attach_pid* .x11-unix .ice-unix .s.pgsql.* mysql.sock "
      ".git .cargo .npmrc .yarnrc* node_modules package.json go.work",
      ascii_lower(name));
}

}  // namespace

// The directories that lead through the private /tmp to a workspace only stand in for the host's. A write to them
// would seem to succeed, and be lost.
bool Bounds::is_shadow(const Place& place, std::string_view path) const {
  if (place.use != Place::Use::scratch || path == place.path) return false;
  return std::ranges::any_of(context_.places.list, [top = first_below(place, path)](const Place& other) {
    return is_within(top, other.path);
  });
}

Result<Location> Bounds::find(TrappedCall& call, const char* operation, int directory, const std::string& text,
                              Last last, std::uint64_t resolve) const {
  auto location = locate(call, context_.places, directory, text, last, resolve);
  if (location || location.error().error_number != ENOENT || !context_.plan.namespaces || text.empty()) return location;
  const std::string base = call.name_of(text.starts_with('/') ? AT_FDCWD : directory).value_or("/");
  const std::string path = trace_links(join_path(base, text)).end;
  const Place* place = context_.places.writable_around(path);
  if ((place == nullptr || is_shadow(*place, path)) && !is_within("/proc", path)) {
    log_.note(Denial::Kind::write, operation, path);
  }
  return location;
}

bool Bounds::is_inside(const Location& location, bool creating) const {
  const Place* place = context_.places.writable_around(location.path);
  if (!location.parent || place == nullptr || is_shadow(*place, location.path)) return false;
  if (place->use != Place::Use::shared) return true;
  const std::string top(first_below(*place, location.path));
  if (context_.shared->owns(AT_FDCWD, top)) return true;
  return creating && !status_of(AT_FDCWD, top.c_str()) &&
         !(place->path == SharedDirs::kTemp && is_meeting_place(last_component(top)));
}

bool Bounds::has_name_inside(const Location& location, bool creating) const {
  if (!is_inside(location, creating)) return false;
  if (context_.places.writable_around(location.path)->path != location.path) return true;
  const Place* above = context_.places.writable_around(parent_of(location.path));
  return above != nullptr && above->use != Place::Use::shared;
}

// Its name cannot be looked up, but the kernel's word for it is good if it lies on the very mount of the place.
bool Bounds::is_inside_unsearchable(const Location& location) const {
  const Place* place = location.unsearchable ? context_.places.writable_around(location.path) : nullptr;
  if (place == nullptr || place->use == Place::Use::shared || is_shadow(*place, location.path)) return false;
  const auto status = location.status();
  const auto top = status_of(AT_FDCWD, place->path.c_str());
  return status && top && status->stx_mnt_id == top->stx_mnt_id;
}

bool Bounds::is_own_terminal(const Location& location) const {
  const auto status = location.status();
  const auto terminals = status_of(AT_FDCWD, "/dev/pts");
  if (!status || !terminals || !location.parent || parent_of(location.path) != "/dev/pts") return false;
  return status->stx_dev_minor == terminals->stx_dev_minor &&
         (context_.plan.namespaces || context_.endpoints.has(location.path));
}

bool Bounds::may_read(const Location& location) const {
  return is_inside(location) || std::ranges::any_of(context_.places.list, [&](const Place& place) {
           return place.use != Place::Use::shared && is_within(place.path, location.path);
         });
}

CallResult Bounds::leave_to_kernel(const char* operation, const Location& location, bool worth_noting) const {
  if (worth_noting) log_.note(Denial::Kind::write, operation, location.path);
  return proceed();
}

bool Bounds::is_shared_entry(const Location& location) const {
  const Place* place = context_.shared && location.parent ? context_.places.writable_around(location.path) : nullptr;
  return place != nullptr && place->use == Place::Use::shared && parent_of(location.path) == place->path;
}

void Bounds::note_made(const Location& location) const {
  if (is_shared_entry(location)) context_.shared->note_own(location.parent.get(), location.name);
}

}  // namespace beneath::broker
