#include "sandbox-helper/executor/in_place.hpp"

#include <sys/mman.h>

#include <climits>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/plan/file_request.hpp"

namespace beneath::executor {
namespace {

// A file's old content: beside it, or in memory where no name can be made there. Dropping it removes it.
class Backup {
 public:
  explicit Backup(const Place& place) : place_(place) {}
  Backup(Backup&&) = delete;
  ~Backup() {
    if (!name_.empty()) ::unlinkat(place_.directory(), name_.c_str(), 0);
  }

  Result<> save(const OpenFile& file) {
    const std::string suffix = cat('.', random_name(6), ".beneath-old");
    std::string name = cat(clip(place_.name(), NAME_MAX - suffix.size()), suffix);
    if (auto beside = open_at(place_.directory(), name, O_RDWR | O_CREAT | O_EXCL, 0600)) {
      copy_ = std::move(*beside);
      name_ = std::move(name);
    } else if (beside.error().code == Code::permission_denied && file.size() <= kMaxEditBytes) {
      copy_.reset(::memfd_create("old content", MFD_CLOEXEC));
      if (!copy_) return fail_errno(name);
    } else {
      return Failure(beside.error());
    }
    TRY(copy_content(file.fd.get(), copy_.get()));
    return flush(copy_.get(), place_.path());
  }

  // Into the blocks that the file still has, so that a full disk does not stand in the way.
  bool restore(const OpenFile& file) const {
    const int fd = file.fd.get();
    return copy_ && ::ftruncate(fd, file.status.st_size) == 0 && ::lseek(fd, 0, SEEK_SET) == 0 &&
           ::lseek(copy_.get(), 0, SEEK_SET) == 0 && copy_content(copy_.get(), fd) && flush(fd, place_.path());
  }

  // Leaves it on disk, and returns its name if it has one.
  std::string keep() { return std::exchange(name_, ""); }

 private:
  const Place& place_;
  Fd copy_;
  std::string name_;
};

Result<> overwrite(int fd, const std::string& path, const Fill& fill) {
  if (::lseek(fd, 0, SEEK_SET) != 0) return fail_errno(path);
  TRY(fill(fd));
  if (::ftruncate(fd, ::lseek(fd, 0, SEEK_CUR)) != 0) return fail_errno(path);
  return flush(fd, path);
}

}  // namespace

Result<> flush(int fd, const std::string& path) {
  const int copy = ::fcntl(fd, F_DUPFD_CLOEXEC, 0);
  if (copy < 0 || ::close(copy) != 0) return fail_errno(path);
  return {};
}

Result<> write_in_place(const Place& place, const OpenFile& file, const Fill& fill) {
  Backup backup(place);
  const bool readable = (::fcntl(file.fd.get(), F_GETFL) & O_ACCMODE) == O_RDWR;
  if (const auto saved = readable ? backup.save(file) : Result<>(); !saved) {
    return fail_errno(cat(place.path(), ": nothing was changed, since the old content cannot be set aside"),
                      saved.error().error_number);
  }
  Result<> written = overwrite(file.fd.get(), place.path(), fill);
  if (!written && !backup.restore(file)) {
    const std::string name = backup.keep();
    written.error().message += cat("; the file is partly written",
                                   name.empty() ? "" : cat(", and ", name, " beside it holds its old content"));
  }
  return written;
}

}  // namespace beneath::executor
