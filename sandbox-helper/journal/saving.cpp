#include "sandbox-helper/journal/saving.hpp"

#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath::journal {

Opened open_and_describe(const broker::Entry& entry) {
  const auto open = [&](int flags) {
    flags |= O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    return Fd(entry.object ? ::open(path_of_fd(entry.object.get()).c_str(), flags)
                           : ::openat(entry.parent.get(), entry.name.c_str(), flags | O_NOFOLLOW));
  };
  const bool has_content = entry.is(S_IFREG) || entry.is(S_IFDIR);
  // Saving a file must not show as a read. Only its owner may ask for that.
  const int reading = O_RDONLY | (entry.file->stx_uid == ::geteuid() ? O_NOATIME : 0);
  Fd file = open(has_content ? reading : O_PATH);
  if (!file) file = open(O_PATH);
  const mode_t mode = entry.file->stx_mode & 07777;
  const std::string held = has_content && (mode & S_IRUSR) == 0 ? path_of_fd(file.get()) : "";
  const bool widened = !held.empty() && ::chmod(held.c_str(), mode | S_IRUSR) == 0;
  Fd readable = widened ? open(reading) : Fd();
  State state = describe(readable ? readable.get() : file.get(), *entry.file);
  if (widened) ::chmod(held.c_str(), mode);
  return {readable ? std::move(readable) : std::move(file), std::move(state)};
}

Fd open_parent_on_host(const Places& places, const std::string& path) {
  const Place* place = places.writable_around(parent_of(path));
  if (place == nullptr) return {};
  const std::string relative(*relative_to(place->path, parent_of(path)));
  return open_resolved(place->on_host ? place->on_host.get() : place->fd.get(), relative.c_str(), O_PATH | O_DIRECTORY,
                       0, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

bool keep_original(const Places& places, const broker::Entry& entry, int directory, const std::string& name) {
  const Fd parent = open_parent_on_host(places, entry.path);
  if (!parent || ::linkat(parent.get(), entry.name.c_str(), directory, name.c_str(), 0) != 0) return false;
  const auto kept = broker::status_of(directory, name.c_str());
  if (kept && broker::id_of(*kept) == broker::id_of(*entry.file)) return true;
  ::unlinkat(directory, name.c_str(), 0);
  return false;
}

Result<> copy_bytes(int from, int to, const std::function<bool()>& is_wanted) {
  constexpr off_t kChunk = 8 << 20;
  if (::ioctl(to, FICLONE, from) == 0) return {};
  const off_t size = ::lseek(from, 0, SEEK_END);
  TRY(checked(size, "its content"));
  off_t at = 0;
  for (off_t data = 0; at < size && (data = ::lseek(from, at, SEEK_DATA)) >= 0 && data < size;) {
    const off_t end = std::min(::lseek(from, data, SEEK_HOLE), size);
    TRY(checked(end < 0 ? end : ::lseek(to, data, SEEK_SET), "its content"));
    for (at = data; at < end;) {
      if (at >= kChunk && is_wanted && !is_wanted()) return broker::error(ESRCH);
      const ssize_t count = TEMP_FAILURE_RETRY(::sendfile(to, from, &at, std::min(kChunk, end - at)));
      if (count <= 0) return fail_errno("its content", count == 0 ? EBUSY : errno);
    }
  }
  if (at < size && ::lseek(from, at, SEEK_DATA) < 0 && errno != ENXIO) return fail_errno("its content");
  return at == size ? Result<>() : checked(::ftruncate(to, size), "its length");
}

Result<> keep_copy(int file, int directory, const std::string& name, const std::function<bool()>& is_wanted) {
  if ((::fcntl(file, F_GETFL) & O_PATH) != 0) return fail(Code::permission_denied, "it cannot be read");
  const Fd copy = TRY(open_at(directory, name, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR));
  Result<> copied = copy_bytes(file, copy.get(), is_wanted);
  if (!copied) ::unlinkat(directory, name.c_str(), 0);
  return copied;
}

}  // namespace beneath::journal
