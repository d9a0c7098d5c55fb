#include "sandbox-helper/broker/gate.hpp"

#include <array>
#include <cstdlib>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/git/config.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath::broker {
namespace {

// A record lock, since it belongs to the process: brokers that were forked from one helper share the open file.
void set_lock(int lock, short type) {
  struct flock whole{.l_type = type};
  if (TEMP_FAILURE_RETRY(::fcntl(lock, F_SETLKW, &whole)) != 0) std::abort();
}

std::string_view first_below(const Place& place, std::string_view path) {
  return path.substr(0, path.find('/', place.path.size() + 1));
}

Result<> replace_with_copy(int parent, const std::string& name, const Status& status, bool keep_content) {
  // Every other call waits while we copy.
  constexpr std::uint64_t kLargestCopy = std::uint64_t{4} << 30;
  if (keep_content && status.stx_size > kLargestCopy) return error(EFBIG);
  return put_in_place(parent, name, [&](const std::string& draft) -> Result<> {
    const Fd copy = TRY(open_at(parent, draft, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR));
    if (keep_content) {
      const Fd original = TRY(open_at(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
      TRY(copy_content(original.get(), copy.get()));
    }
    const std::array<timespec, 2> times{
        {{status.stx_atime.tv_sec, status.stx_atime.tv_nsec}, {status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec}}};
    TRY(checked(::fchmod(copy.get(), status.stx_mode & 0777), draft));
    return checked(::futimens(copy.get(), times.data()), draft);
  });
}

}  // namespace

// The kernel gives no read lease on a file that anyone has open or mapped for writing.
bool is_closed(int file) { return ::fcntl(file, F_SETLEASE, F_RDLCK) == 0 && ::fcntl(file, F_SETLEASE, F_UNLCK) == 0; }

Result<> put_content(int parent, const std::string& name, std::string_view content, mode_t mode, unsigned flags) {
  const auto make = [&](const std::string& draft) -> Result<> {
    const Fd copy = TRY(open_at(parent, draft, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR));
    TRY(write_all(copy.get(), content));
    return checked(::fchmod(copy.get(), mode & 0777), draft);
  };
  return put_in_place(parent, name, make, flags);
}

Turn::Turn(int lock) : lock_(lock) { set_lock(lock_, F_WRLCK); }
Turn::~Turn() { set_lock(lock_, F_UNLCK); }

Gate::~Gate() {
  for (const auto& [path, id] : shared_memory_) {
    const auto status = status_of(AT_FDCWD, path.c_str());
    if (status && id_of(*status) == id) (void)remove_tree(AT_FDCWD, path);
  }
}

ProtectedNames& Gate::names() {
  // The helper has checked the globs, which are all that can fail.
  if (!names_) names_ = ProtectedNames::make(context_.spec.names, context_.places.other_trees()).value();
  return *names_;
}

// The directories that lead through the private /tmp to a workspace only stand in for the host's. A write to them
// would seem to succeed, and be lost.
bool Gate::is_shadow(const Place& place, std::string_view path) const {
  if (place.use != Place::Use::scratch || path == place.path) return false;
  return std::ranges::any_of(context_.places.list, [top = first_below(place, path)](const Place& other) {
    return is_within(top, other.path);
  });
}

Result<Location> Gate::find(TrappedCall& call, const char* operation, int directory, const std::string& text, Last last,
                            std::uint64_t resolve) {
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

bool Gate::is_inside(const Location& location, bool creating) const {
  const Place* place = context_.places.writable_around(location.path);
  if (!location.parent || place == nullptr || is_shadow(*place, location.path)) return false;
  if (place->use != Place::Use::shared) return true;
  const std::string top(first_below(*place, location.path));
  const auto status = status_of(AT_FDCWD, top.c_str());
  if (!status) return creating;
  const auto own = shared_memory_.find(top);
  return own != shared_memory_.end() && own->second == id_of(*status);
}

bool Gate::may_read(const Location& location) const {
  return is_inside(location) || std::ranges::any_of(context_.places.list, [&](const Place& place) {
           return place.use != Place::Use::shared && is_within(place.path, location.path);
         });
}

// Its name cannot be looked up, but the kernel's word for it is good if it lies on the very mount of the place.
bool Gate::is_inside_unsearchable(const Location& location) const {
  const Place* place = location.unsearchable ? context_.places.writable_around(location.path) : nullptr;
  if (place == nullptr || place->use == Place::Use::shared || is_shadow(*place, location.path)) return false;
  const auto status = location.status();
  const auto top = status_of(AT_FDCWD, place->path.c_str());
  return status && top && status->stx_mnt_id == top->stx_mnt_id && !has_foreign_links(*status);
}

CallResult Gate::leave_to_kernel(const char* operation, const Location& location, bool worth_noting) {
  if (worth_noting) log_.note(Denial::Kind::write, operation, location.path);
  return proceed();
}

Failure Gate::refuse(const char* operation, const std::string& path, std::string rule) {
  log_.note(Denial::Kind::protected_name, operation, path, std::move(rule));
  return error(EACCES);
}

std::optional<std::string> Gate::objection(const Location& location, Change change) {
  auto rule = names().forbids(location.path, change);
  if (rule || !location.parent || !names().seals_config(location.path, change)) return rule;
  const int parent = location.parent.get();
  const auto status = status_of(parent, "config");
  if (!status || !S_ISREG(status->stx_mode)) return rule;
  const Fd config = open_at(parent, "config", O_RDONLY | O_NOFOLLOW | O_NONBLOCK).value_or(Fd());
  if (!is_closed(config.get()) && errno == EAGAIN) return "the config beside it is still open for writing";
  // Another name could change the file that has been judged, but not our own copy of the very bytes that we judge.
  const auto content = read_all(config.get(), git::kMaxConfigBytes);
  if (!content) return content.error().message;
  rule = names().vet(Vetted::config, join_path(parent_of(location.path), "config"), "", *content);
  if (rule) return rule;
  const Result<> copied = put_content(parent, "config", *content, status->stx_mode);
  return copied ? rule : copied.error().message;
}

Result<> Gate::permit(const char* operation, const Location& location, Change change) {
  auto rule = objection(location, change);
  if (rule) return refuse(operation, location.path, std::move(*rule));
  return {};
}

void Gate::note_made(const Location& location) {
  const Place* place = context_.places.writable_around(location.path);
  if (place == nullptr || place->use != Place::Use::shared || parent_of(location.path) != place->path) return;
  if (shared_memory_.size() % 1024 == 1023) {
    std::erase_if(shared_memory_, [](const auto& entry) { return !status_of(AT_FDCWD, entry.first.c_str()); });
  }
  if (const auto status = status_of(location.parent.get(), location.name.c_str())) {
    shared_memory_[location.path] = id_of(*status);
  }
}

void Gate::note_newest(int file) {
  const auto status = status_of(file);
  newest_ = status && (status->stx_mask & STATX_BTIME) != 0 ? std::optional(id_of(*status)) : std::nullopt;
}

bool Gate::is_newest(int file) const {
  const auto status = newest_ ? status_of(file) : std::nullopt;
  return status && status->stx_nlink == 1 && id_of(*status) == newest_;
}

bool Gate::has_foreign_links(const Status& status) const {
  if (S_ISDIR(status.stx_mode)) return false;
  const auto own = own_links_.find(id_of(status));
  return status.stx_nlink > (own == own_links_.end() ? 1 : own->second);
}

bool Gate::has_only_own_names(const Status& status) const {
  return status.stx_nlink == 0 || (own_links_.contains(id_of(status)) && !has_foreign_links(status));
}

void Gate::note_linked(const Status& before) {
  if (!has_foreign_links(before)) own_links_[id_of(before)] = before.stx_nlink + 1;
}

Result<bool> Gate::detach(const Location& location, const Status& status, bool keep_content) {
  if (!has_foreign_links(status)) return false;
  // A file that is itself a grant was named by the user, other names and all.
  if (context_.places.writable_around(location.path)->path == location.path) return false;
  if (!S_ISREG(status.stx_mode)) return error(EPERM);
  TRY(replace_with_copy(location.parent.get(), location.name, status, keep_content));
  return true;
}

}  // namespace beneath::broker
