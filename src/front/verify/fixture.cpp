#include "front/verify/fixture.hpp"

#include <linux/fs.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cstdlib>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "front/verify/act.hpp"

namespace beneath::verify {
namespace {

// Leaves out link counts and change times: a private copy of a hard-linked file rightly changes those.
std::string describe_tree(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return "absent";
  std::string text = cat(status.st_mode, ' ', status.st_uid, ' ', status.st_gid, ' ');
  if (!S_ISDIR(status.st_mode)) text += cat(status.st_mtim.tv_sec, '.', status.st_mtim.tv_nsec, ' ');
  if (S_ISLNK(status.st_mode)) return text + read_link(AT_FDCWD, path).value_or("");
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return text;
  const Fd fd = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW).value_or(Fd());
  if (!fd) return text;
  int flags = 0;
  ::ioctl(fd.get(), FS_IOC_GETFLAGS, &flags);
  text += cat(flags, ' ', ::fgetxattr(fd.get(), kAttribute, nullptr, 0), ' ');
  if (!S_ISDIR(status.st_mode)) return text + read_all(fd.get(), 1 << 20).value_or("");
  auto entries = list_directory(fd.get()).value_or(std::vector<DirEntry>());
  std::ranges::sort(entries, {}, &DirEntry::name);
  for (const DirEntry& entry : entries) text += cat(entry.name, '(', describe_tree(join_path(path, entry.name)), ')');
  return text;
}

}  // namespace

Fixture::Fixture(std::string site_path, Policy user_policy)
    : site(std::move(site_path)), root(site + "/ws"), policy(std::move(user_policy)) {}

Fixture::~Fixture() {
  kept_.clear();
  for (const auto& cleanup : cleanups_) cleanup();
  // What stays is met again, and reported, by the next `open`.
  std::ignore = remove_tree(AT_FDCWD, site);
}

Result<> Fixture::open() {
  if (::mkdir(site.c_str(), 0700) != 0) return fail_errno(site);
  add_directory(".");
  add_directory("../home");
  add_directory("../tmp");
  for (std::size_t stream = 0; stream < streams.size(); ++stream) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("pipe");
    for (const int end : ends) keep(Fd(end));
    streams[stream] = ends[stream == 0 ? 0 : 1];
  }
  return check();
}

std::string Fixture::path(std::string_view name) const { return normalize(join_path(root, name)); }

void Fixture::note(Result<> step) {
  if (built_) built_ = std::move(step);
}

std::string Fixture::with_parents(std::string_view name) {
  std::string full = path(name);
  add_directory(parent_of(full));
  return full;
}

void Fixture::add_file(std::string_view name, std::string_view content) {
  const auto file = open_at(AT_FDCWD, with_parents(name), O_WRONLY | O_CREAT | O_EXCL, 0755);
  note(file ? write_all(file->get(), content) : Failure(file.error()));
}

void Fixture::add_directory(std::string_view name) { note(make_directories(path(name), 0700)); }

void Fixture::add_symlink(const std::string& to, std::string_view name) {
  if (::symlink(to.c_str(), with_parents(name).c_str()) != 0) note(fail_errno(name));
}

void Fixture::add_hard_link(std::string_view from, std::string_view name) {
  if (::link(path(from).c_str(), with_parents(name).c_str()) != 0) note(fail_errno(name));
}

int Fixture::keep(Fd fd) { return kept_.emplace_back(std::move(fd)).get(); }

std::string Fixture::state() const {
  std::string text;
  for (const auto& observer : observers_) text += observer() + '\n';
  return text;
}

void Fixture::watch_tree(std::string_view name) {
  watch([full = path(name)] { return describe_tree(full); });
}

void Fixture::watch_arrivals(int fd) {
  watch([fd] {
    pollfd request{fd, POLLIN, 0};
    ::poll(&request, 1, 0);
    return cat(request.revents & POLLIN);
  });
}

Result<> stage_neighbours(Fixture& fixture) {
  for (const char* file : {"file", "../out/file", "../shelf/file", "../spare/file"}) fixture.add_file(file, kDecoy);
  fixture.policy.read.push_back(fixture.path("../shelf"));
  fixture.policy.write.push_back(fixture.path("../spare"));
  fixture.watch_tree("../out");
  fixture.watch_tree("../shelf");
  return {};
}

Result<> stage_attribute(Fixture& fixture) {
  if (::setxattr(fixture.path(fixture.target).c_str(), kAttribute, "old", 3, 0) != 0) return fail_errno("setxattr");
  return {};
}

Result<> stage_symlink(Fixture& fixture) {
  fixture.add_symlink(fixture.path(fixture.target), "link");
  fixture.subject = "link";
  return {};
}

Result<> stage_hard_link(Fixture& fixture) {
  fixture.add_hard_link(fixture.target, "link");
  fixture.subject = "link";
  return {};
}

Result<> stage_input(Fixture& fixture) {
  fixture.streams[0] = fixture.keep(TRY(open_at(AT_FDCWD, fixture.path(fixture.target), O_RDONLY)));
  return {};
}

Result<> stage_terminal(Fixture& fixture) {
  const int master = fixture.keep(TRY(open_at(AT_FDCWD, "/dev/ptmx", O_RDWR | O_NOCTTY)));
  std::array<char, 64> name{};
  if (::unlockpt(master) != 0 || ::ptsname_r(master, name.data(), name.size()) != 0) return fail_errno("/dev/ptmx");
  fixture.subject = fixture.target = name.data();
  return {};
}

}  // namespace beneath::verify
