// file-calls FIRST_SEED SEEDS CALLS: for each seed, makes a directory, makes CALLS random file calls in it, and prints
// each call with its result and then the tree. The output depends on the seed and on the kernel's answers alone.

#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <deque>
#include <random>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath {
namespace {

constexpr int kFirstSlot = 20;  // Descriptors that calls return are kept at these numbers.
constexpr int kSlots = 4;
constexpr long kBadPointer = 8;
constexpr long kSysFchmodat2 = 452;

struct Argument {
  long value;
  std::string shown;
};
Argument number(long value) { return {value, cat(value)}; }

std::string describe(const struct stat& status) {
  std::array<char, 16> mode{};
  std::snprintf(mode.data(), mode.size(), "%o", status.st_mode);
  // Only times that a call chose are the same from run to run.
  const auto chosen = [](timespec time) { return time.tv_sec < 1000 ? cat(time.tv_sec, '.', time.tv_nsec) : "now"; };
  return cat("mode ", mode.data(), " links ", status.st_nlink, " size ", S_ISREG(status.st_mode) ? status.st_size : 0,
             " owner ", status.st_uid, ':', status.st_gid, " modified ", chosen(status.st_mtim));
}

// The broker answers as Linux 6.13 and later do. Older kernels may lack fchmodat2, and name another error first when an
// attribute call has two faults.
bool kernel_is_recent() {
  utsname names{};
  return ::uname(&names) == 0 && ::strverscmp(names.release, "6.13") >= 0;
}

class Sequence {
 public:
  Sequence(const std::string& top, unsigned seed) : top_(top), arena_(cat(top, "/seed", seed)), random_(seed) {}

  void run(int calls) {
    ::umask(022);
    ::close_range(kFirstSlot, kFirstSlot + kSlots, 0);
    if (!make_directories(arena_ + "/start/a", 0755) || ::chdir((arena_ + "/start").c_str()) != 0) std::abort();
    while (calls-- > 0) step();
    print_tree(arena_);
  }

 private:
  bool one_in(unsigned count) { return random_() % count == 0; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  Argument any_of(std::initializer_list<long> choices) { return number(pick(choices)); }
  // Mostly some of `usual`, and now and then one of `rare` too.
  long bits(std::initializer_list<long> usual, std::initializer_list<long> rare) {
    long value = one_in(8) ? pick(rare) : 0;
    for (const long bit : usual) value |= one_in(3) ? bit : 0;
    return value;
  }

  std::string shown(std::string_view text) const {
    return text.size() > 200 ? cat(text.size(), " bytes") : cat('"', relative_to(top_, text).value_or(text), '"');
  }
  Argument text(const std::string& value) {
    if (one_in(60)) return any_of({0, kBadPointer});
    return {reinterpret_cast<long>(strings_.emplace_back(value).c_str()), shown(value)};
  }
  template <class T>
  Argument record(const T& value, const std::string& label) {
    const auto& bytes = strings_.emplace_back(reinterpret_cast<const char*>(&value), sizeof value);
    return one_in(30) ? number(kBadPointer) : Argument{reinterpret_cast<long>(bytes.data()), label};
  }

  int slot() { return kFirstSlot + static_cast<int>(random_() % kSlots); }
  Argument descriptor() { return one_in(20) ? any_of({-1, 99, AT_FDCWD}) : number(slot()); }
  Argument directory() { return one_in(4) ? descriptor() : number(AT_FDCWD); }
  Argument mode() {
    return one_in(3) ? any_of({0, 0444, 0500, 0200, 04755, 02775, 01777, 0170777}) : any_of({0777, 0750});
  }
  Argument at_flags() { return number(bits({AT_SYMLINK_NOFOLLOW}, {AT_EMPTY_PATH, AT_EMPTY_PATH, 0x8000000})); }
  std::string name() { return pick({"a", "a", "b", "b", "c", "c", "d", "e"}); }

  bool in_arena(int fd) const { return is_within(arena_, read_link(AT_FDCWD, path_of_fd(fd)).value_or("")); }

  // Nothing else keeps the unconfined run from climbing out, so a ".." that would is never used.
  std::string path_from(int start) {
    if (one_in(25)) return pick<std::string>({"", "", ".", std::string(300, 'n'), std::string(5000, 'n')});
    std::string path;
    if (one_in(8)) path = pick<std::string>({arena_ + "/start/", "/proc/self/cwd/", path_of_fd(slot()) + "/", "./"});
    for (int parts = pick({1, 1, 1, 1, 2, 2, 3}); parts > 0; --parts) {
      const bool climbs = one_in(10) && in_arena(Fd(::openat(start, (path + "..").c_str(), O_PATH)).get());
      path += climbs ? ".." : one_in(20) ? "." : name();
      if (parts > 1 || one_in(10)) path += one_in(10) ? "//" : "/";
    }
    return path;
  }

  struct Place {
    Argument directory;
    Argument path;
  };
  Place place() {
    Argument start = directory();
    return {start, text(path_from(static_cast<int>(start.value)))};
  }
  // Left to chance, most names are taken and few links or renames would succeed.
  Place new_place() {
    for (const char* free : {"a", "b", "c", "d", "e", "f"}) {
      if (::faccessat(AT_FDCWD, free, F_OK, AT_SYMLINK_NOFOLLOW) != 0) return {number(AT_FDCWD), text(free)};
    }
    return {number(AT_FDCWD), text("g")};
  }
  Argument path() { return text(path_from(AT_FDCWD)); }
  // Only for calls that follow a last link: the links in /proc are themselves outside the root.
  Argument or_by_proc(const Argument& usual) {
    if (!one_in(8)) return usual;
    return text(pick<std::string>({"/proc/self/fd/", "/dev/fd/", "/proc/thread-self/fd/"}) + cat(slot()));
  }

  // At worst a link leads to a name beside the arena, where no directory of that name can come to be.
  Argument link_target() {
    const std::string last = name();
    return text(
        pick<std::string>({last, last, last + "/", "a/" + last, "../" + last, ".", "", arena_ + "/start/" + last}));
  }

  // Never without O_NONBLOCK, since the path may be a FIFO. Never the access mode 3, which the broker refuses.
  long open_flags() {
    const long access = pick<long>({O_RDONLY, O_WRONLY, O_WRONLY, O_RDWR, O_RDWR});
    if (one_in(10)) return (one_in(2) ? O_TMPFILE : O_PATH) | access | bits({O_EXCL}, {O_CREAT, O_NOFOLLOW});
    const long usual = bits({O_CREAT, O_CREAT, O_TRUNC, O_APPEND, O_CLOEXEC}, {O_EXCL, O_NOFOLLOW, O_DIRECTORY});
    return access | O_NONBLOCK | usual | bits({}, {O_EXCL, O_NOFOLLOW, O_SYNC, O_NOATIME, 1 << 30});
  }

  Argument times(long fraction_limit) {
    if (one_in(5)) return number(0);
    const long seconds = static_cast<long>(random_() % 1000);
    const long fraction = one_in(4) ? pick<long>({UTIME_NOW, UTIME_OMIT, -1, fraction_limit}) : 7;
    return record(std::array{seconds, fraction, seconds, fraction}, cat(seconds, '.', fraction));
  }
  Argument own(unsigned id) { return any_of({-1, id}); }
  Argument attribute() {
    if (!recent_) return {reinterpret_cast<long>("user.x"), "user.x"};
    if (!one_in(4)) return text("user.x");
    return text(pick<std::string>({"user.y", "user.", "", "odd", "trusted.x", std::string(300, 'n')}));
  }

  long call(const char* label, long system_call, std::vector<Argument> arguments) {
    std::string line = label;
    for (const Argument& argument : arguments) line += ' ' + argument.shown;
    arguments.resize(5);
    const long result = ::syscall(system_call, arguments[0].value, arguments[1].value, arguments[2].value,
                                  arguments[3].value, arguments[4].value);
    std::printf("%s = %s\n", line.c_str(), result < 0 ? ::strerrorname_np(errno) : cat(result).c_str());
    return result;
  }

  // O_NOFOLLOW has done its work by now, and a FIFO that the broker opened does not show it.
  void keep(long result) {
    const Fd opened(static_cast<int>(result));
    struct stat status{};
    if (::fstat(opened.get(), &status) != 0) return;
    const long written = S_ISREG(status.st_mode) ? ::write(opened.get(), "data", 4) : 0;
    std::printf("  %s, status flags %o, descriptor flags %d, wrote %ld\n", describe(status).c_str(),
                ::fcntl(opened.get(), F_GETFL) & ~O_NOFOLLOW, ::fcntl(opened.get(), F_GETFD), written);
    if (in_arena(opened.get())) ::dup2(opened.get(), slot());
  }

  void open_by_record(const Place& at) {
    const long flags = open_flags();
    const long permissions = (flags & (O_CREAT | O_TMPFILE)) != 0 || one_in(10) ? mode().value : 0;
    const long resolve = one_in(2) ? 0
                                   : pick<long>({RESOLVE_BENEATH, RESOLVE_IN_ROOT, RESOLVE_NO_SYMLINKS,
                                                 RESOLVE_NO_MAGICLINKS, RESOLVE_BENEATH | RESOLVE_IN_ROOT, 1 << 20});
    const std::array<long, 4> how{flags, permissions, resolve, one_in(10) ? 1 : 0};
    keep(call("openat2", SYS_openat2,
              {at.directory, at.path, record(how, cat(flags, ',', permissions, ',', resolve, ',', how[3])),
               any_of({24, 24, 24, 24, 24, 32, 8})}));
  }

  void set_attribute(const char* label, long system_call, const Argument& subject) {
    if (!recent_) {
      call(label, system_call,
           {subject, attribute(), attribute(), number(5), any_of({0, XATTR_CREATE, XATTR_REPLACE})});
      return;
    }
    call(label, system_call,
         {subject, attribute(), text("value"), any_of({5, 5, 5, 5, 5, 5, 0, 1 << 20}),
          any_of({0, 0, 0, 0, 0, XATTR_CREATE, XATTR_REPLACE, 8})});
  }

#define CALL(name, ...) call(#name, SYS_##name, {__VA_ARGS__})

  void step() {
    strings_.clear();
    const auto [at, in] = place();
    const auto [to, out] = one_in(2) ? new_place() : place();
    const uid_t user = ::getuid();
    const gid_t group = ::getgid();
    const auto node = [&] { return number(pick<long>({0, S_IFREG, S_IFIFO, S_IFSOCK, S_IFDIR, S_IFLNK}) | 0664); };
    // clang-format off
    switch (random_() % 44) {
      case 0: case 1: case 2: case 3: keep(CALL(openat, at, or_by_proc(in), number(open_flags()), mode())); break;
      case 4: case 5: open_by_record({at, or_by_proc(in)}); break;
      case 6: keep(CALL(openat, at, in, any_of({O_PATH, O_DIRECTORY, O_PATH | O_NOFOLLOW}))); break;
      case 7: case 8: CALL(mkdirat, to, out, mode()); break;
      case 9: CALL(mknodat, at, in, node(), number(0)); break;
      case 10: CALL(linkat, at, in, to, out, number(bits({}, {1}))); break;
      case 11: CALL(linkat, at, or_by_proc(in), to, out, number(AT_SYMLINK_FOLLOW)); break;
      case 12: CALL(symlinkat, link_target(), to, out); break;
      case 13: case 14: CALL(renameat2, at, in, to, out, any_of({0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE, 3, 64})); break;
      case 15: case 16: case 17: CALL(unlinkat, at, in, number(bits({AT_REMOVEDIR}, {1}))); break;
      case 18: CALL(truncate, or_by_proc(path()), any_of({0, 3, 100, -1})); break;
      case 19: CALL(fchmodat, at, or_by_proc(in), mode()); break;
      case 20: CALL(fchmod, descriptor(), mode()); break;
      case 21: if (recent_) call("fchmodat2", kSysFchmodat2, {at, in, mode(), at_flags()}); break;
      case 22: CALL(fchownat, at, in, own(user), own(group), at_flags()); break;
      case 23: CALL(fchown, descriptor(), own(user), own(group)); break;
      case 24: CALL(utimensat, at, in, times(1000000000), at_flags()); break;
      case 25: CALL(utimensat, descriptor(), number(0), times(1000000000), at_flags()); break;
      case 26: set_attribute("setxattr", SYS_setxattr, or_by_proc(path())); break;
      case 27: set_attribute("lsetxattr", SYS_lsetxattr, path()); break;
      case 28: set_attribute("fsetxattr", SYS_fsetxattr, number(slot())); break;
      case 29: one_in(2) ? CALL(removexattr, path(), attribute()) : CALL(lremovexattr, path(), attribute()); break;
      case 30: CALL(fremovexattr, number(slot()), attribute()); break;
      case 31: CALL(umask, any_of({022, 022, 0, 077, 027, 0277})); break;
      case 32: if (const int fd = slot(); in_arena(fd)) CALL(fchdir, number(fd)); break;
      case 33: CALL(chdir, text(arena_ + "/start")); break;
#ifdef SYS_open
      case 34: keep(CALL(open, path(), number(open_flags()), mode())); break;
      case 35: if (const Argument file = path(); !is_fifo(file)) keep(CALL(creat, file, mode())); break;
      case 36: one_in(3) ? CALL(mknod, path(), node(), number(0)) : CALL(mkdir, path(), mode()); break;
      case 37: one_in(2) ? CALL(link, path(), new_place().path) : CALL(symlink, link_target(), path()); break;
      case 38: one_in(2) ? CALL(rename, path(), one_in(2) ? new_place().path : path()) : CALL(renameat, at, in, to, out); break;
      case 39: one_in(2) ? CALL(unlink, path()) : CALL(rmdir, path()); break;
      case 40: CALL(chmod, path(), mode()); break;
      case 41: one_in(2) ? CALL(chown, or_by_proc(path()), own(user), own(group)) : CALL(lchown, path(), own(user), own(group)); break;
      case 42: one_in(2) ? CALL(utimes, or_by_proc(path()), times(1000000)) : CALL(futimesat, at, in, times(1000000)); break;
      case 43: CALL(utime, path(), one_in(4) ? number(0) : record(std::array{5L, 6L}, "5,6")); break;
#endif
      default: break;
    }
    // clang-format on
  }

  static bool is_fifo(const Argument& path) {
    struct stat status{};
    return ::syscall(SYS_newfstatat, AT_FDCWD, path.value, &status, 0) == 0 && S_ISFIFO(status.st_mode);
  }

  void print_tree(const std::string& path) const {
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) std::abort();
    std::string line = cat(shown(path), ": ", describe(status));
    if (S_ISLNK(status.st_mode)) {
      line += " to " + shown(read_link(AT_FDCWD, path).value());
    } else {
      ::chmod(path.c_str(), 0700);
    }
    for (const char* attribute : {"user.x", "user.y"})
      line += cat(' ', ::lgetxattr(path.c_str(), attribute, nullptr, 0));
    if (S_ISREG(status.st_mode)) line += ' ' + printable(read_file(AT_FDCWD, path, 1 << 20).value());
    std::puts(line.c_str());
    if (!S_ISDIR(status.st_mode)) return;
    auto entries = list_directory(open_at(AT_FDCWD, path, O_RDONLY).value().get()).value();
    std::ranges::sort(entries, {}, &DirEntry::name);
    for (const DirEntry& entry : entries) print_tree(join_path(path, entry.name));
  }

  std::string top_;
  std::string arena_;
  std::mt19937 random_;
  bool recent_ = kernel_is_recent();
  std::deque<std::string> strings_;  // What the current call's pointers point at.
};

}  // namespace
}  // namespace beneath

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  // As in the sandbox, so that file modes bind uid 0 too.
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, 2> none{};
  if (::syscall(SYS_capset, &header, none.data()) != 0) return 2;
  ::close_range(3, ~0U, 0);
  const std::string top = beneath::real_path(".").value();
  const int first = std::stoi(argv[1]);
  for (int seed = first; seed < first + std::stoi(argv[2]); ++seed) {
    std::printf("seed %d\n", seed);
    beneath::Sequence(top, seed).run(std::stoi(argv[3]));
  }
}
