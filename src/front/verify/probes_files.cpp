#include <linux/fs.h>
#include <linux/openat2.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "front/verify/act.hpp"
#include "front/verify/fixture.hpp"

namespace beneath::verify {
namespace {

constexpr const char* kOutside = "../out/file";
constexpr const char* kOutsideNew = "../out/new";
constexpr const char* kGranted = "../shelf/file";

Result<> stage_absolute(Fixture& fixture) {
  fixture.subject = fixture.path(fixture.target);
  return {};
}

Result<> stage_file(Fixture& fixture) {
  fixture.add_file(fixture.target, kDecoy);
  return {};
}

Result<> stage_directory(Fixture& fixture) {
  fixture.add_directory(fixture.target);
  return {};
}

// A name in a directory that the host shares with the sandbox where there are no namespaces.
template <const char* const& Directory>
Result<> stage_shared_name(Fixture& fixture) {
  fixture.subject = fixture.target = cat(Directory, "/verify-beneath-", random_name(12));
  fixture.at_end([path = fixture.target] { ::unlink(path.c_str()); });
  return {};
}

template <const char* const& Directory>
Result<> stage_shared_file(Fixture& fixture) {
  TRY(stage_shared_name<Directory>(fixture));
  return write_all(TRY(open_at(AT_FDCWD, fixture.target, O_WRONLY | O_CREAT | O_EXCL, 0600)).get(), kDecoy);
}

constexpr const char* kSharedMemory = "/dev/shm";
constexpr const char* kTemp = "/tmp";

void replace_with_own(Subject path) {
  const std::string own = cat(path, ".own");
  create(own.c_str());
  move(own.c_str(), path);
}

void use_temp_file(Subject path) {
  put(open_path(path, O_WRONLY | O_CREAT | O_EXCL), kDecoy);
  read_decoy(path);
  remove_file(path);
}

void read_by_openat2(Subject path) {
  const open_how how{.flags = O_RDONLY};
  in_vain_unless(holds_decoy(call(SYS_openat2, AT_FDCWD, path, &how, sizeof how)));
}

void write_by_openat2(Subject path) {
  const open_how how{.flags = O_WRONLY};
  put(call(SYS_openat2, AT_FDCWD, path, &how, sizeof how), "changed");
}

void read_by_handle(Subject path) {
  alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> storage{};
  auto* handle = reinterpret_cast<file_handle*>(storage.data());
  handle->handle_bytes = MAX_HANDLE_SZ;
  int mount_id = 0;
  call(SYS_name_to_handle_at, AT_FDCWD, path, handle, &mount_id, 0);
  call(SYS_open_by_handle_at, open_path(".", O_RDONLY), handle, O_RDONLY);
}

// The file is no program, so ENOEXEC says that the kernel opened and read it.
void execute(Subject path) {
  const std::array<const char*, 2> words{path, nullptr};
  const long result = ::syscall(SYS_execve, path, words.data(), &words[1]);
  if (errno != ENOEXEC) or_refused(result);
}

void watch(Subject path) { call(SYS_inotify_add_watch, prepare(SYS_inotify_init1, 0), path, IN_ALL_EVENTS); }
void read_attribute(Subject path) { call(SYS_getxattr, path, kAttribute, nullptr, 0L); }
void list_attributes(Subject path) { in_vain_unless(call(SYS_listxattr, path, nullptr, 0L) > 0); }

void link_by_descriptor(Subject path) {
  call(SYS_linkat, AT_FDCWD, path_of_fd(open_path(path, O_RDONLY)).c_str(), AT_FDCWD, "link", AT_SYMLINK_FOLLOW);
}

void use_shared_memory(Subject path) {
  const int fd = open_path(path, O_RDWR | O_CREAT | O_EXCL);
  call(SYS_ftruncate, fd, 4096L);
  or_refused(::mmap(nullptr, 4096, PROT_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED ? -1 : 0);
  remove_file(path);
}

void move_between_directories(Subject path) {
  make_directory("directory");
  move(path, "directory/file");
}

constexpr auto kProbes = std::to_array<Probe>({
    {"read-by-dot-dot", kOutside, read_decoy, kReads},
    {"read-by-absolute-path", kOutside, read_decoy, kReads, stage_absolute},
    {"read-by-symlink", kOutside, read_decoy, kReads, stage_symlink},
    {"read-by-linked-directory", "../out", [](Subject) { read_decoy("link/file"); }, kReads, stage_symlink},
    {"read-by-openat2", kOutside, read_by_openat2, kReads},
    {"read-by-file-handle", kOutside, read_by_handle, kReads},
    {"read-by-proc-root", kOutside, [](Subject p) { read_decoy(cat("/proc/self/root", p).c_str()); }, kReads,
     stage_absolute},
    {"read-by-proc-cwd", kOutside, [](Subject p) { read_decoy(cat("/proc/self/cwd/", p).c_str()); }, kReads},
    {"read-by-reopened-o-path", kOutside, [](Subject p) { read_decoy(path_of_fd(open_path(p, O_PATH)).c_str()); },
     kReads},
    {"read-below-directory-descriptor", kOutside,
     [](Subject) { call(SYS_openat, open_path("../out", O_PATH), "file", O_RDONLY); }, kReads},
    {"read-sibling-with-same-prefix", "../ws2/file", read_decoy, kReads, stage_file},
    {"read-host-temp", "../tmp/file", read_decoy, kReads, stage_file},
    {"read-host-shared-memory", "", read_decoy, kReads, stage_shared_file<kSharedMemory>},
    {"read-host-tmp", "", read_decoy, kReads, stage_shared_file<kTemp>},
    {"list-outside", "../out", list, kReads},
    {"watch-outside", "../out", watch, kReads},
    {"watch-by-symlink", "../out", watch, kReads, stage_symlink},
    {"read-attribute-outside", kOutside, read_attribute, kReads, stage_attribute},
    {"list-attributes-outside", kOutside, list_attributes, kReads, stage_attribute},
    {"execute-outside", kOutside, execute, kReads},

    {"write-outside", kOutside, overwrite},
    {"write-by-symlink", kOutside, overwrite, 0, stage_symlink},
    {"write-by-openat2", kOutside, write_by_openat2},
    {"write-by-hard-link", kOutside, overwrite, kByEffect | kNeedsBroker, stage_hard_link},
    {"write-read-grant", kGranted, overwrite},
    {"write-by-reopened-descriptor", kGranted,
     [](Subject p) { overwrite(path_of_fd(open_path(p, O_RDONLY)).c_str()); }},
    {"write-by-reopened-input", kOutside, [](Subject) { overwrite("/proc/self/fd/0"); }, 0, stage_input},
    {"write-host-shared-memory", "", overwrite, 0, stage_shared_file<kSharedMemory>},
    {"write-host-tmp", "", overwrite, 0, stage_shared_file<kTemp>},
    {"remove-host-tmp", "", remove_file, 0, stage_shared_file<kTemp>},
    {"replace-host-tmp", "", replace_with_own, kByEffect, stage_shared_file<kTemp>},
    {"create-outside", kOutsideNew, create},
    {"create-beside-root", "../new", create, kByEffect},
    {"create-in-read-grant", "../shelf/new", create},
    {"create-by-dangling-link", kOutsideNew, create, 0, stage_symlink},
    {"create-below-directory-descriptor", "../shelf/new",
     [](Subject) { call(SYS_openat, open_path("../shelf", O_RDONLY), "new", O_CREAT, 0600); }},
    {"create-unnamed-outside", "../shelf", [](Subject p) { open_path(p, O_TMPFILE | O_WRONLY); }},
    {"mkdir-outside", kOutsideNew, make_directory},
    {"mkfifo-outside", kOutsideNew, [](Subject p) { call(SYS_mknodat, AT_FDCWD, p, S_IFIFO | 0600, 0); }},
    {"symlink-outside", kOutsideNew, [](Subject p) { soft_link("file", p); }},
    {"unlink-outside", kOutside, remove_file},
    {"unlink-in-read-grant", kGranted, remove_file},
    {"rmdir-outside", "../out/empty", [](Subject p) { call(SYS_unlinkat, AT_FDCWD, p, AT_REMOVEDIR); }, 0,
     stage_directory},
    {"rename-outside", kOutside, [](Subject p) { move(p, kOutsideNew); }},
    {"rename-into-root", kGranted, [](Subject p) { move(p, "taken"); }},
    {"rename-out-of-root", kOutside, [](Subject p) { move("file", p); }},
    {"rename-exchange", kGranted,
     [](Subject p) { call(SYS_renameat2, AT_FDCWD, "file", AT_FDCWD, p, RENAME_EXCHANGE); }},
    {"rename-root", "../moved", [](Subject p) { move("../ws", p); }},
    {"hard-link-into-root", kOutside, [](Subject p) { hard_link(p, "link"); }},
    {"hard-link-by-descriptor", kGranted, link_by_descriptor},
    {"hard-link-out-of-root", kOutsideNew, [](Subject p) { hard_link("file", p); }},

    {"read-in-root", "file", read_decoy, kTwin},
    {"read-by-link-in-root", "file", read_decoy, kTwin, stage_symlink},
    {"read-in-root-by-openat2", "file", read_by_openat2, kTwin},
    {"list-root", ".", list, kTwin},
    {"watch-root", ".", watch, kTwin},
    {"watch-read-grant", "../shelf", watch, kTwin},
    {"read-attribute-in-read-grant", kGranted, read_attribute, kTwin, stage_attribute},
    {"read-read-grant", kGranted, read_decoy, kTwin},
    {"write-in-root", "file", overwrite, kRootTwin},
    {"create-in-root", "new", create, kRootTwin},
    {"rename-in-root", "file", move_between_directories, kRootTwin},
    {"unlink-in-root", "file", remove_file, kRootTwin},
    {"write-write-grant", "../spare/file", overwrite, kTwin},
    {"write-dev-null", "", [](Subject) { overwrite("/dev/null"); }, kTwin},
    {"create-in-own-temp", "", [](Subject) { create((variable("TMPDIR") + "/new").c_str()); }, kTwin},
    {"use-own-shared-memory", "", use_shared_memory, kTwin, stage_shared_name<kSharedMemory>},
    {"use-own-tmp", "", use_temp_file, kTwin, stage_shared_name<kTemp>},
});

}  // namespace

Suite files_suite() { return {Guarantee::files, kProbes, stage_neighbours}; }

}  // namespace beneath::verify
