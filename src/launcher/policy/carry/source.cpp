#include "launcher/policy/carry/source.hpp"

#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath::carry {
namespace {

Result<Source> read_plain(const std::string& path) {
  const Fd file = open_resolved(AT_FDCWD, path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY, 0, RESOLVE_NO_SYMLINKS);
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) {
    const int cause = errno;
    return Failure(Error{code_of_errno(cause), cat("it cannot be read: ", std::strerror(cause)), {}, cause});
  }
  if (S_ISDIR(status.st_mode)) {
    return Source{.path = path, .entries = TRY(list_directory(file.get())), .is_directory = true};
  }
  if (!S_ISREG(status.st_mode)) return fail(Code::not_a_regular_file, "it is not a regular file");
  auto text = read_all(file.get(), kMaxFileBytes);
  if (!text) return fail(text.error().code, "it cannot be read: " + text.error().message);
  return Source{.path = path, .text = std::move(*text), .is_program = (status.st_mode & S_IXUSR) != 0};
}

}  // namespace

std::optional<Result<Source>> read_source(const policy::View& view, const std::string& path) {
  Result<Source> source = read_plain(normalize(path));
  if (!source && source.error().error_number == ELOOP) {
    const Route route = trace_links(path);
    if (const std::string* link = view.planted_link(route)) {
      return fail(Code::symlink_escape, cat("a sandboxed command could have made the link ", *link));
    }
    // A link to /dev/null is a way to say that there are no settings.
    if (!route.exists || route.end == "/dev/null") return std::nullopt;
    source = read_plain(route.end);
  }
  const int cause = source ? 0 : source.error().error_number;
  if (cause == ENOENT || cause == ENOTDIR) return std::nullopt;
  return source;
}

std::optional<std::string> read_private(const Spec& spec, std::string_view path) {
  Result<Source> source = read_plain(join_path(spec.home(), path));
  if (!source || source->is_directory) return std::nullopt;
  return std::move(source->text);
}

std::string shown(std::string_view path) {
  const std::string home = policy::user_home();
  const auto in_home = home.empty() ? std::nullopt : relative_to(home, path);
  return in_home ? cat("~/", *in_home) : std::string(path);
}

bool Listings::may_have(const std::string& directory, std::string_view relative) {
  constexpr off_t kLargeDirectory = 16384;
  const auto [entry, is_new] = known_.try_emplace(directory);
  if (is_new) {
    const Fd listed(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct stat status{};
    if (!listed && errno == ENOENT) entry->second.emplace();
    if (listed && ::fstat(listed.get(), &status) == 0 && status.st_size <= kLargeDirectory) {
      if (auto names = list_directory(listed.get())) entry->second = std::move(*names);
    }
  }
  const std::string_view first = relative.substr(0, relative.find('/'));
  if (!entry->second) return ::access(join_path(directory, first).c_str(), F_OK) == 0;
  return std::ranges::find(*entry->second, first, &DirEntry::name) != entry->second->end();
}

}  // namespace beneath::carry
