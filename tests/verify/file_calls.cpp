// file-calls closing|deep STEP...: makes one file call for each STEP in the tree at arena/start, and prints it with its
// result. A step is a number, from which the call, its arguments and its conditions are drawn. Steps share nothing but
// the tree and the process, so a sequence still makes sense when some are taken out.
//
// A sequence either closes directories to their owner, or goes deeper than PATH_MAX. The broker can learn so long a
// name only by listing the directories above, and refuses the call if it may not.

#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/openat2.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <deque>
#include <random>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "tests/verify/tree_listing.hpp"

namespace beneath::test {
namespace {

constexpr int kFirstSlot = 20;  // Descriptors that calls return are kept at these numbers.
constexpr int kSlots = 4;
constexpr long kBadPointer = 8;
constexpr const char* kAccessAcl = "system.posix_acl_access";
constexpr const char* kDefaultAcl = "system.posix_acl_default";
constexpr long kSysFchmodat2 = 452;

struct Argument {
  long value;
  std::string shown;
  bool is_no_path = false;  // A text that the kernel refuses before it looks anything up.
};
Argument number(long value) { return {value, cat(value)}; }

volatile sig_atomic_t size_signals = 0;

// Without SA_RESTART.
void handle(int signal) {
  struct sigaction action{};
  action.sa_handler = [](int number) { size_signals = size_signals + (number == SIGXFSZ ? 1 : 0); };
  ::sigaction(signal, &action, nullptr);
}

rlim_t exchange_limit(int resource, rlim_t wanted) {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0) std::abort();
  const rlim_t before = std::exchange(limit.rlim_cur, wanted);
  if (::setrlimit(resource, &limit) != 0) std::abort();
  return before;
}

// The broker answers as Linux 6.13 and later do. Older kernels may lack fchmodat2, and name another error first when an
// attribute call has two faults.
bool kernel_is_recent() {
  utsname names{};
  return ::uname(&names) == 0 && ::strverscmp(names.release, "6.13") >= 0;
}

class Caller {
 public:
  Caller(const std::string& top, bool deep) : top_(top), arena_(top + "/arena"), deep_(deep) {
    ::umask(022);
    if (::chdir((arena_ + "/start").c_str()) != 0) std::abort();
  }

  void take(unsigned step) {
    random_.seed(step);
    strings_.clear();
    draw_call();
  }

  // A file that is held open may have lost its names, or been parted from them.
  std::string finish() {
    for (int fd = kFirstSlot; fd < kFirstSlot + kSlots; ++fd) {
      struct stat status{};
      if (::fstat(fd, &status) == 0) transcript_ += cat("held as ", fd, ": ", describe_status(status), '\n');
    }
    return transcript_;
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

  Argument text(const std::string& value) {
    if (one_in(60)) return one_in(2) ? Argument{0, "null", true} : Argument{kBadPointer, "unmapped", true};
    return {reinterpret_cast<long>(strings_.emplace_back(value).c_str()), describe_path(top_, value),
            value.empty() || value.size() >= PATH_MAX};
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
    const long drawn = one_in(3) ? pick({0, 0444, 0500, 0200, 04755, 02775, 01777, 0170777}) : pick({0777, 0750});
    return number(deep_ ? drawn | S_IRUSR | S_IXUSR : drawn);
  }
  Argument at_flags() { return number(bits({AT_SYMLINK_NOFOLLOW}, {AT_EMPTY_PATH, AT_EMPTY_PATH, 0x8000000})); }
  std::string name() { return pick({"a", "a", "b", "b", "c", "c", "d", "e"}); }

  // Only the arena is too deep for /proc to name.
  bool in_arena(int fd) const {
    const auto path = read_link(AT_FDCWD, path_of_fd(fd));
    return path ? is_within(arena_, *path) : path.error().error_number == ENAMETOOLONG;
  }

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
    return record(std::array{seconds + 1, fraction, seconds, fraction}, cat(seconds, '.', fraction));
  }
  Argument own(unsigned id) { return any_of({-1, id}); }
  Argument attribute() {
    if (!recent_) return {reinterpret_cast<long>("user.x"), "user.x"};
    if (!one_in(4)) return text("user.x");
    return text(
        pick<std::string>({"user.y", "user.", "", "odd", "trusted.x", kAccessAcl, kDefaultAcl, std::string(300, 'n')}));
  }

  // Now and then with a signal on its way, or with little room under a limit.
  long call(const char* label, long system_call, std::vector<Argument> arguments) {
    transcript_ += label;
    for (const Argument& argument : arguments) transcript_ += ' ' + argument.shown;
    arguments.resize(5);
    std::vector<std::pair<int, rlim_t>> limits;
    const auto lower = [&](const char* what, int resource, rlim_t value) {
      transcript_ += cat(", with ", what, " limited to ", value);
      limits.emplace_back(resource, exchange_limit(resource, value));
    };
    // Kernels differ in whether they name such a path or EMFILE first.
    if (one_in(12) && std::ranges::none_of(arguments, &Argument::is_no_path))
      lower("descriptors", RLIMIT_NOFILE, pick<rlim_t>({0, 3, 3, 4}));
    if (one_in(system_call == SYS_truncate ? 3 : 30)) {
      handle(SIGXFSZ);
      lower("size", RLIMIT_FSIZE, pick<rlim_t>({0, 3, 50}));
    }
    if (one_in(6)) {
      transcript_ += ", with a timer running";
      handle(SIGALRM);
      const itimerval once{.it_value = {0, pick<long>({1, 3, 6, 10, 20, 50})}};
      ::setitimer(ITIMER_REAL, &once, nullptr);
    }
    const long result = ::syscall(system_call, arguments[0].value, arguments[1].value, arguments[2].value,
                                  arguments[3].value, arguments[4].value);
    transcript_ += cat(" = ", result < 0 ? ::strerrorname_np(errno) : cat(result));
    transcript_ += size_signals > 0 ? cat(" and ", size_signals + 0, " SIGXFSZ\n") : "\n";
    size_signals = 0;
    for (const auto& [resource, value] : limits) exchange_limit(resource, value);
    return result;
  }

  // O_NOFOLLOW has done its work by now, and a FIFO that the broker opened does not show it.
  void keep(long result) {
    const Fd opened(static_cast<int>(result));
    struct stat status{};
    if (::fstat(opened.get(), &status) != 0) return;
    const long written = S_ISREG(status.st_mode) ? ::write(opened.get(), "data", 4) : 0;
    const int held = in_arena(opened.get()) ? ::dup2(opened.get(), slot()) : -1;
    // Undo cannot see a file held with O_PATH alone, as docs/threat-model.md says, so it is held for reading too.
    if (held >= 0 && S_ISREG(status.st_mode) && (::fcntl(held, F_GETFL) & O_PATH) != 0) {
      const Fd reader(::open(cat("/proc/self/fd/", held).c_str(), O_RDONLY));
      ::dup2(reader.get(), held + kSlots);
    }
    transcript_ +=
        cat("  ", describe_status(status), ", status flags ", ::fcntl(opened.get(), F_GETFL) & ~O_NOFOLLOW,
            ", descriptor flags ", ::fcntl(opened.get(), F_GETFD), ", wrote ", written, ", held as ", held, '\n');
  }

  // Into a chain of directories whose end lies near PATH_MAX, or past it.
  void descend() {
    const std::string link(NAME_MAX, '-');
    const auto go_down = [&] {
      return (::mkdir(link.c_str(), 0755) == 0 || errno == EEXIST) && ::chdir(link.c_str()) == 0;
    };
    int depth = ::chdir(arena_.c_str());
    for (const int wanted = pick({15, 16, 17}); depth >= 0 && depth < wanted && go_down();) ++depth;
    transcript_ += cat("mkdir and chdir to depth ", depth, '\n');
  }

  // A user namespace can name only the caller's own user and group.
  void set_acl(const char* label, long system_call, const Argument& subject) {
    struct {
      posix_acl_xattr_header header{POSIX_ACL_XATTR_VERSION};
      std::array<posix_acl_xattr_entry, 5> entries;
    } acl;
    std::string rights = "rights ";
    const auto entry = [&](__u16 tag) {
      const auto allowed = deep_ && tag == ACL_USER_OBJ ? pick<__u16>({7, 7, 5}) : pick<__u16>({7, 7, 7, 6, 5, 0});
      rights += cat(allowed);
      return posix_acl_xattr_entry{tag, allowed, tag == ACL_USER ? ::getuid() : ~0U};
    };
    acl.entries = {entry(ACL_USER_OBJ), entry(ACL_USER), entry(ACL_GROUP_OBJ), entry(ACL_MASK), entry(ACL_OTHER)};
    const char* name = pick({kAccessAcl, kDefaultAcl});
    call(label, system_call,
         {subject, {reinterpret_cast<long>(name), name}, {reinterpret_cast<long>(&acl), rights}, number(sizeof acl)});
  }

  void open_by_record(const Place& at) {
    const long flags = open_flags();
    // With an older Landlock the broker must answer every openat2 itself, and cannot do so exactly for one
    // that only reads or that goes through /proc.
    const bool inexact = (flags & O_PATH) != 0 || (flags & O_ACCMODE) == O_RDONLY || at.path.shown.starts_with("\"/");
    if (inexact && !recent_) return;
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

  void draw_call() {
    const auto [at, in] = place();
    const auto [to, out] = one_in(2) ? new_place() : place();
    const uid_t user = ::getuid();
    const gid_t group = ::getgid();
    const auto node = [&] { return number(pick<long>({0, S_IFREG, S_IFIFO, S_IFSOCK, S_IFDIR, S_IFLNK}) | 0664); };
    // clang-format off
    switch (random_() % 52) {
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
      case 34: case 35: set_acl("setxattr", SYS_setxattr, or_by_proc(path())); break;
      case 36: set_acl("fsetxattr", SYS_fsetxattr, number(slot())); break;
      case 37: CALL(pwrite64, number(slot()), text("held"), number(4), any_of({0, 2, 60})); break;
      case 38: one_in(2) ? CALL(ftruncate, number(slot()), any_of({0, 3, 100})) : CALL(close, number(slot())); break;
      case 39: CALL(truncate, text(name()), any_of({0, 3, 100})); break;
      case 40: keep(CALL(openat, number(AT_FDCWD), text(name()), number(open_flags()), mode())); break;
      case 41: if (deep_ && one_in(4)) descend(); break;
#ifdef SYS_open
      case 42: keep(CALL(open, path(), number(open_flags()), mode())); break;
      case 43: if (const Argument file = path(); !is_fifo(file)) keep(CALL(creat, file, mode())); break;
      case 44: one_in(3) ? CALL(mknod, path(), node(), number(0)) : CALL(mkdir, path(), mode()); break;
      case 45: one_in(2) ? CALL(link, path(), new_place().path) : CALL(symlink, link_target(), path()); break;
      case 46: one_in(2) ? CALL(rename, path(), one_in(2) ? new_place().path : path()) : CALL(renameat, at, in, to, out); break;
      case 47: one_in(2) ? CALL(unlink, path()) : CALL(rmdir, path()); break;
      case 48: CALL(chmod, path(), mode()); break;
      case 49: one_in(2) ? CALL(chown, or_by_proc(path()), own(user), own(group)) : CALL(lchown, path(), own(user), own(group)); break;
      case 50: one_in(2) ? CALL(utimes, or_by_proc(path()), times(1000000)) : CALL(futimesat, at, in, times(1000000)); break;
      case 51: CALL(utime, path(), one_in(4) ? number(0) : record(std::array{5L, 6L}, "5,6")); break;
#endif
      default: break;
    }
    // clang-format on
  }

  static bool is_fifo(const Argument& path) {
    struct stat status{};
    return ::syscall(SYS_newfstatat, AT_FDCWD, path.value, &status, 0) == 0 && S_ISFIFO(status.st_mode);
  }

  std::string top_;
  std::string arena_;
  bool deep_;
  std::string transcript_;
  std::mt19937 random_;
  bool recent_ = kernel_is_recent();
  std::deque<std::string> strings_;  // What the current call's pointers point at.
};

}  // namespace
}  // namespace beneath::test

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  // As in the sandbox, so that file modes bind uid 0 too.
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, 2> none{};
  if (::syscall(SYS_capset, &header, none.data()) != 0) return 2;
  ::close_range(3, ~0U, 0);
  beneath::test::Caller caller(beneath::real_path(".").value(), std::string_view(argv[1]) == "deep");
  for (int index = 2; index < argc; ++index) caller.take(std::stoul(argv[index]));
  return beneath::write_all(STDOUT_FILENO, caller.finish()) ? 0 : 2;
}
