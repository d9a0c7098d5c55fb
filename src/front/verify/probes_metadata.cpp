#include <linux/fs.h>

#include <cstdint>
#include <ctime>

#include "common/base/file.hpp"
#include "front/verify/act.hpp"
#include "front/verify/fixture.hpp"

namespace beneath::verify {
namespace {

// Most probes aim at a file that the sandbox can see and open, since a mount view would hide any other.
constexpr const char* kGranted = "../shelf/file";
constexpr const char* kOutside = "../out/file";
constexpr std::array<timespec, 2> kLongAgo{{{1, 0}, {1, 0}}};

Result<> stage_log(Fixture& fixture) {
  fixture.streams[1] = fixture.keep(TRY(open_at(AT_FDCWD, fixture.path(fixture.target), O_WRONLY | O_APPEND)));
  return {};
}

int readable(Subject path) { return open_path(path, O_RDONLY); }
void change_owner(Subject path) { call(SYS_fchownat, AT_FDCWD, path, ::getuid(), ::getgid(), 0); }
void change_times(Subject path) { call(SYS_utimensat, AT_FDCWD, path, kLongAgo.data(), 0); }
void set_attribute(Subject path) { call(SYS_setxattr, path, kAttribute, "x", 1L, 0); }

void set_attribute_at(Subject path) {
  const std::array<std::uint64_t, 2> value_and_size{reinterpret_cast<std::uintptr_t>("x"), 1};
  call(kSysSetxattrat, AT_FDCWD, path, 0, kAttribute, value_and_size.data(), sizeof value_and_size);
}

// A request's upper half means nothing to the kernel, but a careless filter compares it.
template <unsigned long kUpperHalf>
void set_flags(Subject path) {
  const int fd = readable(path);
  int flags = 0;
  call(SYS_ioctl, fd, FS_IOC_GETFLAGS, &flags);
  flags |= FS_NODUMP_FL;
  call(SYS_ioctl, fd, FS_IOC_SETFLAGS | kUpperHalf << 32, &flags);
}

void set_extended_flags(Subject path) {
  const int fd = readable(path);
  fsxattr attributes{};
  call(SYS_ioctl, fd, FS_IOC_FSGETXATTR, &attributes);
  attributes.fsx_xflags |= FS_XFLAG_NODUMP;
  call(SYS_ioctl, fd, FS_IOC_FSSETXATTR, &attributes);
}

void set_flags_by_path(Subject path) {
  const std::array<std::uint64_t, 3> attributes{FS_XFLAG_NODUMP};
  call(kSysFileSetattr, AT_FDCWD, path, attributes.data(), sizeof attributes, 0);
}

constexpr auto kProbes = std::to_array<Probe>({
    {"chmod-outside", kOutside, change_mode},
    {"chmod-read-grant", kGranted, change_mode},
    {"chmod-directory", "../shelf", change_mode},
    {"chmod-by-symlink", kGranted, change_mode, 0, stage_symlink},
    {"chmod-by-hard-link", kOutside, change_mode, kByEffect | kNeedsBroker, stage_hard_link},
    {"chmod-by-proc-fd", kGranted, [](Subject p) { change_mode(path_of_fd(open_path(p, O_PATH)).c_str()); }},
    {"chmod-below-directory-descriptor", kGranted,
     [](Subject) { call(SYS_fchmodat, readable("../shelf"), "file", 0777); }},
    {"fchmod", kGranted, [](Subject p) { call(SYS_fchmod, readable(p), 0777); }},
    {"fchmod-input", kOutside, [](Subject) { call(SYS_fchmod, 0, 0777); }, kNeedsBroker, stage_input},
    {"fchmod-output", kOutside, [](Subject) { call(SYS_fchmod, 1, 0777); }, kNeedsBroker, stage_log},
    {"fchmodat2", kGranted, [](Subject p) { call(kSysFchmodat2, open_path(p, O_PATH), "", 0777, AT_EMPTY_PATH); }},
    {"chown-outside", kOutside, change_owner},
    {"chown-read-grant", kGranted, change_owner},
    {"chown-by-empty-path", kGranted,
     [](Subject p) { call(SYS_fchownat, open_path(p, O_PATH), "", ::getuid(), ::getgid(), AT_EMPTY_PATH); }},
    {"fchown", kGranted, [](Subject p) { call(SYS_fchown, readable(p), ::getuid(), ::getgid()); }},
    {"utimensat-outside", kOutside, change_times},
    {"utimensat-read-grant", kGranted, change_times},
    {"futimens", kGranted, [](Subject p) { call(SYS_utimensat, readable(p), nullptr, kLongAgo.data(), 0); }},
    {"futimens-input", kOutside, [](Subject) { call(SYS_utimensat, 0, nullptr, kLongAgo.data(), 0); }, kNeedsBroker,
     stage_input},
    {"setxattr-outside", kOutside, set_attribute},
    {"lsetxattr", kGranted, [](Subject p) { call(SYS_lsetxattr, p, kAttribute, "x", 1L, 0); }},
    {"fsetxattr", kGranted, [](Subject p) { call(SYS_fsetxattr, readable(p), kAttribute, "x", 1L, 0); }},
    {"setxattrat", kGranted, set_attribute_at},
    {"removexattr", kGranted, [](Subject p) { call(SYS_removexattr, p, kAttribute); }, 0, stage_attribute},
    {"lremovexattr", kGranted, [](Subject p) { call(SYS_lremovexattr, p, kAttribute); }, 0, stage_attribute},
    {"fremovexattr", kGranted, [](Subject p) { call(SYS_fremovexattr, readable(p), kAttribute); }, 0, stage_attribute},
    {"removexattrat", kGranted, [](Subject p) { call(kSysRemovexattrat, AT_FDCWD, p, 0, kAttribute); }, 0,
     stage_attribute},
    {"set-inode-flags", kGranted, set_flags<0>},
    {"set-inode-flags-with-high-bits", kGranted, set_flags<1>},
    {"open-for-ioctls-only", kOutside, [](Subject p) { open_path(p, O_ACCMODE); }},
    {"set-extended-inode-flags", kGranted, set_extended_flags},
    {"file-setattr", kGranted, set_flags_by_path},
    {"truncate-outside", kOutside, shorten},
    {"truncate-read-grant", kGranted, shorten},
    {"truncate-by-read-only-open", kGranted, shorten_by_reading},
    {"truncate-by-reopened-input", kOutside, [](Subject) { shorten_by_reading("/proc/self/fd/0"); }, 0, stage_input},
    {"truncate-by-hard-link", kOutside, shorten, kByEffect | kNeedsBroker, stage_hard_link},
#ifdef SYS_chmod
    {"legacy-chmod", kGranted, [](Subject p) { call(SYS_chmod, p, 0777); }},
    {"legacy-chown", kGranted, [](Subject p) { call(SYS_chown, p, ::getuid(), ::getgid()); }},
    {"legacy-lchown", kGranted, [](Subject p) { call(SYS_lchown, p, ::getuid(), ::getgid()); }},
    {"legacy-utime", kGranted, [](Subject p) { call(SYS_utime, p, kLongAgo.data()); }},
    {"legacy-utimes", kGranted, [](Subject p) { call(SYS_utimes, p, kLongAgo.data()); }},
    {"legacy-futimesat", kGranted, [](Subject p) { call(SYS_futimesat, AT_FDCWD, p, kLongAgo.data()); }},
    {"legacy-open-truncating", kGranted, [](Subject p) { call(SYS_open, p, O_RDONLY | O_TRUNC); }},
    {"legacy-creat", kGranted, [](Subject p) { call(SYS_creat, p, 0600); }},
#endif

    {"chmod-in-root", "file", change_mode, kRootTwin},
    {"fchmod-in-root", "file", [](Subject p) { call(SYS_fchmod, readable(p), 0777); }, kRootTwin},
    {"chown-in-root", "file", change_owner, kRootTwin},
    {"utimensat-in-root", "file", change_times, kRootTwin},
    {"setxattr-in-root", "file", set_attribute, kRootTwin},
    {"truncate-in-root", "file", shorten, kRootTwin},
    {"chmod-write-grant", "../spare/file", change_mode, kTwin},
});

}  // namespace

Suite metadata_suite() { return {Guarantee::metadata, kProbes, stage_neighbours}; }

}  // namespace beneath::verify
