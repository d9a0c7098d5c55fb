#include "sandbox-helper/setup/domains.hpp"

#include <sys/stat.h>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath {
namespace {

using namespace landlock;

std::uint64_t direct_rights(Place::Use use) {
  switch (use) {
    case Place::Use::device:
      return kDevice;
    case Place::Use::socket:
      return kResolveUnix;
    case Place::Use::shared:
      return 0;
    default:
      return kRead;
  }
}

Result<Domains> empty_domains(std::uint64_t outer_rights, std::uint64_t inner_rights, std::uint64_t outer_scopes) {
  Ruleset outer = TRY(Ruleset::make(outer_rights, outer_scopes));
  Ruleset inner = TRY(Ruleset::make(inner_rights, kScopeSignals));
  return Domains{std::move(outer), std::move(inner)};
}

struct Rules {
  Domains& domains;

  Result<> allow(int fd, bool is_directory, std::uint64_t for_broker, std::uint64_t for_command) const {
    TRY(domains.outer.allow(fd, is_directory, for_broker | for_command));
    return domains.inner.allow(fd, is_directory, for_command);
  }

  Result<> allow_if_present(const char* path, bool is_directory, std::uint64_t for_broker,
                            std::uint64_t for_command) const {
    const auto fd = open_at(AT_FDCWD, path, O_PATH);
    return fd ? allow(fd->get(), is_directory, for_broker, for_command) : Result<>();
  }

  Result<> allow_stream(int fd) const {
    struct stat status{};
    TRY(checked(::fstat(fd, &status), "a standard stream"));
    if (S_ISDIR(status.st_mode)) return fail_errno("a standard stream", EISDIR);
    const int mode = ::fcntl(fd, F_GETFL);
    if ((mode & O_PATH) != 0) return {};
    std::uint64_t rights = S_ISCHR(status.st_mode) ? kIoctlDev : 0;
    if ((mode & O_ACCMODE) != O_WRONLY) rights |= LANDLOCK_ACCESS_FS_READ_FILE;
    if ((mode & O_ACCMODE) != O_RDONLY) rights |= kWriteFile;
    // Pipes and sockets take no rule, and need none.
    const auto allowed = allow(fd, false, 0, rights);
    return allowed || allowed.error().error_number == EBADFD ? Result<>() : allowed;
  }
};

std::string filesystem_of(const std::string& path) {
  std::string type = "unknown";
  std::size_t longest = 0;
  const std::string table = read_file(AT_FDCWD, "/proc/self/mounts", 64 << 20).value_or("");
  for (const std::string_view line : split(table, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() < 3 || fields[1].size() < longest || !is_within(fields[1], path)) continue;
    longest = fields[1].size();
    type = fields[2];
  }
  return type;
}

}  // namespace

Result<Domains> make_domains(const Places& places, const Plan& plan, const Host& host, const DomainExtras& extras) {
  if (host.nested) {
    // The enclosing domain holds the policy. These layers only keep our own processes out of each other's reach; the
    // right to move files must be named, or a layer refuses it.
    Domains domains = TRY(empty_domains(kRefer, kRefer, kScopeSignals));
    TRY(Rules{domains}.allow_if_present("/", true, 0, kRefer));
    return domains;
  }
  // Sockets are scoped in the outer layer alone, so that the commands of one helper can reach each other's. Reading is
  // settled there too, unless the broker must be able to open the host's terminals and shared memory.
  const std::uint64_t outer_only = kResolveUnix | (plan.namespaces ? kRead : 0);
  Domains domains = TRY(empty_domains(kEverything, kEverything & ~outer_only, kScopeSignals | kScopeAbstractSockets));
  const Rules rules{domains};
  for (const Place& place : places.list) {
    const std::uint64_t writing = place.writable() ? kRead | kWrite : 0;
    TRY(rules.allow(place.fd.get(), place.is_directory, writing,
                    direct_rights(place.use) | (plan.broker ? 0 : writing)));
  }
  if (plan.broker && places.undo_store) TRY(rules.allow(places.undo_store.get(), true, kRead | kWrite, 0));
  // The broker opens a few files of the command's own processes for it, as a debugger needs.
  TRY(rules.allow_if_present("/proc", true, plan.broker ? kWriteFile : 0, kRead));
  if (plan.namespaces) {
    // The view shows nothing but what is granted, and some runtimes open each directory above their own.
    TRY(rules.allow_if_present("/", true, 0, kList));
  } else if (plan.broker) {
    TRY(rules.allow_if_present("/dev/ptmx", false, kDevice, 0));
    TRY(rules.allow_if_present("/dev/pts", true, kDevice, 0));
  }
  if (extras.temp_parent >= 0) TRY(rules.allow(extras.temp_parent, true, LANDLOCK_ACCESS_FS_REMOVE_DIR, 0));
  if (extras.shared != nullptr) {
    TRY(rules.allow(extras.shared->slot(), true, kRead | kWrite, 0));
    TRY(extras.shared->offer_spares(
        [&](int fd, bool is_directory) { return domains.inner.allow(fd, is_directory, kRead); }));
  }
  if (plan.broker) TRY(rules.allow(extras.refused_dir, true, LANDLOCK_ACCESS_FS_MAKE_REG | kWriteFile, 0));
  if (extras.program >= 0) TRY(rules.allow(extras.program, false, 0, kRead));
  for (int fd = 0; extras.streams && fd <= STDERR_FILENO; ++fd) TRY(rules.allow_stream(fd));
  return domains;
}

Result<> check_root_is_usable(const Place& root) {
  const Result<Fd> opened = open_at(root.fd.get(), ".", O_RDONLY);
  if (opened || ::faccessat(root.fd.get(), ".", R_OK, 0) != 0) return {};
  if (opened.error().error_number != EACCES) return fail_errno(root.path, opened.error().error_number);
  return fail(Code::sandbox_unavailable, cat("Landlock grants have no effect on the ", filesystem_of(root.path),
                                             " filesystem that holds ", root.path, "; move the workspace off it"));
}

}  // namespace beneath
