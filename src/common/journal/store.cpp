#include "common/journal/store.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace beneath::journal {
namespace {

off_t offset_of(Head::Field field) { return static_cast<off_t>(field) * off_t{sizeof(std::int64_t)}; }

}  // namespace

Head::Head(int store) : file_(::openat(store, "head", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR)) {}

std::int64_t Head::get(Field field) const {
  std::int64_t value = 0;
  return ::pread(file_.get(), &value, sizeof value, offset_of(field)) == sizeof value ? value : 0;
}

void Head::set(Field field, std::int64_t value) const {
  std::ignore = ::pwrite(file_.get(), &value, sizeof value, offset_of(field));
}

std::vector<StepId> list_steps(int store) {
  std::vector<StepId> steps;
  for (const DirEntry& entry : list_directory(store, ".").value_or(std::vector<DirEntry>{})) {
    if (const auto step = parse_number<StepId>(entry.name)) steps.push_back(*step);
  }
  std::ranges::sort(steps);
  return steps;
}

Fd open_log(int store, StepId step, int flags) {
  return open_beneath(store, cat(step, '/', kLogName), flags | O_NONBLOCK).value_or(Fd());
}

bool is_going_on(int store, StepId step) {
  const Fd log = open_log(store, step, O_RDONLY);
  return log && ::flock(log.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

std::int64_t remove_step(int store, StepId step) {
  const std::int64_t bytes = bytes_in(store, cat(step));
  // The log first, so that what is left after a kill is no step.
  if (const auto directory = open_beneath(store, cat(step), O_PATH)) ::unlinkat(directory->get(), kLogName, 0);
  return remove_tree(store, cat(step)) ? bytes : 0;
}

std::int64_t bytes_in(int directory, const std::string& name) {
  struct stat status{};
  if (::fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return 0;
  std::int64_t bytes = status.st_blocks * S_BLKSIZE;
  if (!S_ISDIR(status.st_mode)) return bytes;
  const Fd opened = open_at(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW).value_or(Fd());
  for (const DirEntry& entry : list_directory(opened.get()).value_or(std::vector<DirEntry>{})) {
    bytes += bytes_in(opened.get(), entry.name);
  }
  return bytes;
}

}  // namespace beneath::journal
