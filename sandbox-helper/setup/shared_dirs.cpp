#include "sandbox-helper/setup/shared_dirs.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/broker/locate.hpp"
#include "sandbox-helper/setup/private_dirs.hpp"
#include "sandbox-helper/step.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath {
namespace {

// A slot holds "spare/TYPE-INDEX", "spent/TYPE-INODE" and a record "own/ID" for each entry.
constexpr mode_t kGivenBack = S_IRWXU;
constexpr mode_t kInUse = S_IRWXU | S_ISVTX;
constexpr std::array<mode_t, 3> kSpareTypes{S_IFREG, S_IFDIR, S_IFIFO};

char letter_of(mode_t type) { return type == S_IFREG ? 'f' : type == S_IFDIR ? 'd' : 'p'; }

std::vector<DirEntry> entries_of(int directory, const char* name) {
  return list_directory(directory, name).value_or(std::vector<DirEntry>{});
}

std::string record_of(int directory, const std::string& name) {
  const auto status = broker::status_of(directory, name.c_str());
  if (!status) return "";
  const auto [major, minor, inode, seconds, nanoseconds] = broker::id_of(*status);
  return cat("own/", major, '-', minor, '-', inode, '-', seconds, '-', nanoseconds);
}

bool is_held(int slot, const std::string& name, mode_t type) {
  if (type == S_IFREG) {
    if (::faccessat(slot, name.c_str(), R_OK | W_OK, 0) != 0) ::fchmodat(slot, name.c_str(), S_IRUSR | S_IWUSR, 0);
    // The kernel gives a write lease only on a file that nobody else has open or mapped.
    const auto file = open_at(slot, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    return !file || ::fcntl(file->get(), F_SETLEASE, F_WRLCK) != 0;
  }
  const std::string path = cat(read_link(AT_FDCWD, path_of_fd(slot)).value_or(""), '/', name);
  const auto is_there = [&](pid_t process) { return read_link(AT_FDCWD, cat("/proc/", process, "/cwd")) == path; };
  return std::ranges::any_of(descendants(), is_there) ||
         std::ranges::count(files_of_descendants(), path, &OpenFile::name) > 0;
}

// Makes it as new, if it is what its name says.
bool renew(int slot, const std::string& name, mode_t type) {
  const auto inode = open_at(slot, name, O_PATH | O_NOFOLLOW);
  const auto status = inode ? broker::status_of(inode->get()) : std::nullopt;
  if (!status || (status->stx_mode & S_IFMT) != type || (type != S_IFDIR && status->stx_nlink != 1)) return false;
  const std::string path = path_of_fd(inode->get());
  if (::chmod(path.c_str(), S_IRWXU) != 0 || ::chown(path.c_str(), -1, ::getegid()) != 0) return false;
  if (type == S_IFREG && ::truncate(path.c_str(), 0) != 0) return false;
  if (type == S_IFDIR && !entries_of(inode->get(), ".").empty()) return false;
  std::string attributes(std::max<ssize_t>(::listxattr(path.c_str(), nullptr, 0), 0), '\0');
  if (::listxattr(path.c_str(), attributes.data(), attributes.size()) < 0) attributes.clear();
  for (const std::string_view attribute : split(attributes, '\0')) {
    if (!attribute.starts_with("security.")) ::removexattr(path.c_str(), std::string(attribute).c_str());
  }
  return ::utimensat(inode->get(), "", nullptr, AT_EMPTY_PATH) == 0;
}

}  // namespace

Result<std::shared_ptr<SharedDirs>> SharedDirs::claim(const std::string& parent, unsigned spare_files) {
  const Fd slots = TRY(open_own_directory(parent));
  for (int index = 0;; ++index) {
    const std::string name = cat("slot-", index);
    constexpr int kFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW;
    auto opened = open_at(slots.get(), name, kFlags);
    if (!opened) {
      ::mkdirat(slots.get(), name.c_str(), kInUse);
      opened = TRY(open_at(slots.get(), name, kFlags));
    }
    if (::flock(opened->get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno == EWOULDBLOCK) continue;
      return fail_errno(name);
    }
    std::shared_ptr<SharedDirs> claimed(new SharedDirs(std::move(*opened), spare_files));
    const int slot = claimed->slot();
    // A cleaner of /tmp may have taken its empty directories.
    const auto status = broker::status_of(slot).value_or(broker::Status{});
    const auto has = [&](const char* part) { return ::faccessat(slot, part, F_OK, AT_SYMLINK_NOFOLLOW) == 0; };
    if ((status.stx_mode & ALLPERMS) != kGivenBack || !has("own") || !has("spare") || !has("spent")) {
      claimed->remove_entries(kTemp);
      for (const char* part : {"own", "spare", "spent"}) {
        TRY(remove_tree(slot, part));
        TRY(checked(::mkdirat(slot, part, S_IRWXU), part));
      }
    }
    TRY(checked(::fchmod(slot, kInUse), name));
    return claimed;
  }
}

void SharedDirs::remove_entries(const char* directory) const {
  const auto shared = open_at(AT_FDCWD, directory, O_PATH | O_DIRECTORY);
  if (!shared || entries_of(slot(), "own").empty()) return;
  for (const DirEntry& entry : entries_of(shared->get(), ".")) {
    if (owns(shared->get(), entry.name)) (void)remove_tree(shared->get(), entry.name);
  }
}

void SharedDirs::give_back() const {
  bool clean = true;
  if (!entries_of(slot(), "own").empty()) {
    for (const char* directory : {kTemp, "/dev/shm"}) remove_entries(directory);
    for (const char* part : {"own", "spent"}) {
      for (const DirEntry& entry : entries_of(slot(), part))
        clean &= remove_tree(slot(), cat(part, '/', entry.name)).has_value();
    }
  }
  if (clean) ::fchmod(slot(), kGivenBack);
}

unsigned SharedDirs::spares_of(mode_t type) const {
  return spare_files_ / (type == S_IFREG ? 1 : type == S_IFDIR ? 2 : 8);
}

Result<> SharedDirs::offer_spares(const std::function<Result<>(int, bool)>& allow) const {
  if (spare_files_ == 0) return {};
  const Fd spares = TRY(open_at(slot(), "spare", O_PATH | O_DIRECTORY | O_NOFOLLOW));
  for (const mode_t type : kSpareTypes) {
    for (unsigned index = 0; index < spares_of(type); ++index) {
      const std::string name = cat(letter_of(type), '-', index);
      const auto open = [&] { return open_at(spares.get(), name, O_PATH | O_NOFOLLOW); };
      auto spare = open();
      if (!spare) {
        const int made = type == S_IFDIR ? ::mkdirat(spares.get(), name.c_str(), S_IRWXU)
                                         : ::mknodat(spares.get(), name.c_str(), type | S_IRWXU, 0);
        // On a full disk the sandbox has fewer.
        if (made != 0) break;
        spare = TRY(open());
      }
      TRY(allow(spare->get(), type == S_IFDIR));
    }
  }
  return {};
}

bool SharedDirs::owns(int directory, const std::string& name) const {
  return ::faccessat(slot(), record_of(directory, name).c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

void SharedDirs::note_own(int directory, const std::string& name) const {
  ::mknodat(slot(), record_of(directory, name).c_str(), S_IFREG, 0);
}

void SharedDirs::disown(int directory, const std::string& name) const {
  ::unlinkat(slot(), record_of(directory, name).c_str(), 0);
}

std::string SharedDirs::spent_name(int directory, const std::string& name) {
  const auto status = broker::status_of(directory, name.c_str()).value_or(broker::Status{});
  return cat("spent/", letter_of(status.stx_mode & S_IFMT), '-', status.stx_ino);
}

bool SharedDirs::is_spent(int file) const {
  const auto status = broker::status_of(file);
  const auto spent = broker::status_of(slot(), spent_name(file, "").c_str());
  return status && spent && broker::id_of(*status) == broker::id_of(*spent) && spent->stx_nlink == 1;
}

void SharedDirs::free_space(const std::string& spent) const {
  if (is_held(slot(), spent, S_IFREG)) return;
  const std::string taken = "spent/taken-" + random_name(12);
  if (::renameat(slot(), spent.c_str(), slot(), taken.c_str()) != 0) return;
  if (!is_held(slot(), taken, S_IFREG)) (void)open_at(slot(), taken, O_WRONLY | O_TRUNC | O_NOFOLLOW);
  ::renameat(slot(), taken.c_str(), slot(), spent.c_str());
}

Result<std::string> SharedDirs::take_spare(mode_t type) const {
  // Each is claimed by renaming it, since the other jobs of this helper take them too.
  std::string taken = "spent/taken-" + random_name(12);
  const auto take = [&](const std::string& name, bool used) {
    if (used && is_held(slot(), name, type)) return false;
    if (::renameat(slot(), name.c_str(), slot(), taken.c_str()) != 0) return false;
    note_own(slot(), taken);
    const bool held = used && is_held(slot(), taken, type);
    if (!held && renew(slot(), taken, type)) return true;
    if (held) {
      ::renameat(slot(), taken.c_str(), slot(), name.c_str());
    } else {
      disown(slot(), taken);
      (void)remove_tree(slot(), taken);
    }
    return false;
  };
  const auto take_spent = [&] {
    return std::ranges::any_of(entries_of(slot(), "spent"), [&](const DirEntry& entry) {
      return entry.name[0] == letter_of(type) && take("spent/" + entry.name, true);
    });
  };
  // A spent file holds on to its disk space, while a spent directory is dear to check.
  if (type == S_IFREG && take_spent()) return taken;
  for (unsigned index = 0; index < spares_of(type); ++index) {
    if (take(cat("spare/", letter_of(type), '-', index), false)) return taken;
  }
  if (type != S_IFREG && take_spent()) return taken;
  return fail_errno(kTemp, ENOSPC);
}

}  // namespace beneath
