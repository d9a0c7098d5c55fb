#include "tests/verify/tree_listing.hpp"

#include <linux/limits.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath::test {
namespace {

// Only times that a call chose are the same from run to run.
std::string describe_time(timespec time) { return time.tv_sec < 2000 ? cat(time.tv_sec, '.', time.tv_nsec) : "now"; }

std::string describe_attributes(const std::string& path) {
  std::array<char, 4096> bytes{};
  const auto text_of = [&](ssize_t size) { return size < 0 ? cat("errno ", errno) : std::string(bytes.data(), size); };
  const std::string list = text_of(::llistxattr(path.c_str(), bytes.data(), bytes.size()));
  auto names = split(list, '\0');
  std::ranges::sort(names);
  std::string text;
  for (const std::string_view name : names) {
    const ssize_t size = ::lgetxattr(path.c_str(), std::string(name).c_str(), bytes.data(), bytes.size());
    text += cat(' ', name, '=', printable(text_of(size)));
  }
  return text;
}

struct Lister {
  const std::string& top;
  std::map<ino_t, std::string> first_names;
  std::string text;

  void list(int parent, const std::string& name, const std::string& label) {
    const std::string path = cat(path_of_fd(parent), '/', name);
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) std::abort();
    if (const auto [first, is_new] = first_names.emplace(status.st_ino, label); !is_new) {
      text += cat(label, ": the same file as ", first->second, '\n');
      return;
    }
    text += cat(label, ": ", describe_status(status));
    if (S_ISLNK(status.st_mode)) {
      text += " to " + describe_path(top, read_link(parent, name).value());
    } else {
      ::chmod(path.c_str(), status.st_mode | S_IRWXU);
    }
    text += describe_attributes(path);
    if (S_ISREG(status.st_mode)) text += " holds " + printable(read_file(parent, name, 1 << 20).value());
    text += '\n';
    if (!S_ISDIR(status.st_mode)) return;
    const Fd directory = open_at(parent, name, O_RDONLY).value();
    auto entries = list_directory(directory.get()).value();
    std::ranges::sort(entries, {}, &DirEntry::name);
    for (const DirEntry& entry : entries) list(directory.get(), entry.name, cat(label, '/', clip(entry.name, 4)));
  }
};

}  // namespace

std::string describe_status(const struct stat& status) {
  std::array<char, 16> mode{};
  std::snprintf(mode.data(), mode.size(), "%o", status.st_mode);
  const std::string text = cat("mode ", mode.data(), " links ", status.st_nlink, " owner ", status.st_uid, ':',
                               status.st_gid, " modified ", describe_time(status.st_mtim));
  return S_ISREG(status.st_mode) ? cat(text, " read ", describe_time(status.st_atim), " size ", status.st_size) : text;
}

std::string describe_path(const std::string& top, std::string_view path) {
  return path.size() > 200 ? cat(path.size(), " bytes") : cat('"', relative_to(top, path).value_or(path), '"');
}

std::string describe_file(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) std::abort();
  return cat("mode ", status.st_mode, describe_attributes(path), " holds ",
             printable(read_file(AT_FDCWD, path, 1 << 20).value_or("?")));
}

std::string list_tree(const std::string& top) {
  Lister lister{top};
  lister.list(open_at(AT_FDCWD, top, O_PATH).value().get(), ".", ".");
  return lister.text;
}

}  // namespace beneath::test
