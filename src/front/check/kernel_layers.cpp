#include "front/check/kernel_layers.hpp"

#include <linux/openat2.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstring>

#include "common/base/file.hpp"
#include "common/base/links.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/kernel/landlock.hpp"
#include "common/kernel/syscalls.hpp"

namespace beneath::check {
namespace {

bool is_same_file(int directory, const std::string& path, int fd) {
  struct stat named{};
  struct stat opened{};
  return ::fstatat(directory, path.c_str(), &named, 0) == 0 && ::fstat(fd, &opened) == 0 &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

// The path itself, or the directory in which it would be made.
std::string nearest_existing(std::string path) {
  while (path != "/" && ::access(path.c_str(), F_OK) != 0) path = parent_of(path);
  return path;
}

// EACCES is Landlock's answer here, since the caller has ruled out the file's own permissions.
Layer outcome_of(bool succeeded, std::string_view act) {
  if (succeeded) return {Verdict::allow, cat("let the process ", act, " there")};
  if (errno == EACCES) return {Verdict::deny, cat("refused to let the process ", act, " there")};
  return {Verdict::skipped, std::strerror(errno)};
}

Result<> check_permissions(Operation operation, const std::string& path) {
  const int mode = operation == Operation::read ? R_OK : operation == Operation::chdir ? X_OK : W_OK;
  const std::string place = nearest_existing(path);
  if (::access(place.c_str(), mode) == 0 || code_of_errno(errno) != Code::permission_denied) return {};
  return fail_errno(place);
}

}  // namespace

Result<KernelLayers> KernelLayers::confine(const std::string& root) {
  KernelLayers layers(root, TRY(open_at(AT_FDCWD, root, O_PATH | O_DIRECTORY)));
  if (auto confined = landlock::confine_to_root(layers.root_fd_.get()); !confined) {
    layers.no_landlock_ = std::move(confined.error().message);
  }
  return layers;
}

void KernelLayers::attempt(Operation operation, Finding& finding) const {
  if (finding.code() == Code::invalid_path) {
    finding.openat2.note = finding.landlock.note = "it is not a path";
    return;
  }
  const std::string end = trace_links(join_path(root_, finding.path)).end;
  finding.ends_inside = is_within(root_, end);
  finding.openat2 = try_openat2(operation, finding);
  finding.landlock = try_landlock(operation, finding, end);
  if (finding.refusal) return;
  if (auto permitted = check_permissions(operation, end); !permitted) finding.refusal = std::move(permitted.error());
}

// O_PATH opens nothing and is not Landlock's concern, so the answer is RESOLVE_BENEATH's alone.
Layer KernelLayers::try_openat2(Operation operation, const Finding& finding) const {
  const int flags = O_PATH | (operation == Operation::chdir ? O_DIRECTORY : 0);
  const int root = root_fd_.get();
  const std::optional<std::string>& relative = finding.trace.relative;
  std::string_view form = "the path as given";
  Fd target = open_resolved(root, finding.path.c_str(), flags, 0, RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS);
  // It refuses anything absolute, and ".." that comes back, which is why the file tools give it the resolved path.
  if (!target && errno == EXDEV && relative) {
    form = "the resolved path";
    target = open_resolved(root, relative->c_str(), flags, 0, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
  }
  if (!target) {
    if (errno == EXDEV) return {Verdict::deny, "RESOLVE_BENEATH refused to leave the root"};
    if (errno != ENOENT || operation != Operation::write || finding.code() == Code::not_found) {
      return {Verdict::deny, std::strerror(errno)};
    }
    return {Verdict::allow, cat(form, " stays beneath the root as far as it exists")};
  }
  if (relative && !(is_same_file(root, finding.path, target.get()) && is_same_file(root, *relative, target.get()))) {
    return {Verdict::deny, "the kernel resolves it to another file"};
  }
  return {Verdict::allow, cat("opened ", form, " beneath the root")};
}

// These attempts use no RESOLVE flag, so the answer is Landlock's alone.
Layer KernelLayers::try_landlock(Operation operation, const Finding& finding, std::string end) const {
  if (!no_landlock_.empty()) return {Verdict::skipped, no_landlock_};
  const bool writes = operation == Operation::write;
  if (writes && Fd(::prctl(sys::kAskOuterBeneath, 0, 0, 0, 0))) {
    return {Verdict::skipped, "an outer Beneath would make the attempt in this process's place"};
  }
  const bool leads_nowhere = !finding.trace.relative || (!writes && finding.refusal);
  if (leads_nowhere && !finding.escapes()) return {Verdict::skipped, "there is nothing to open"};
  if (!writes) {
    Layer direct = try_reading(finding.path);
    if (direct.verdict != Verdict::skipped || !finding.escapes()) return direct;
  }
  // Outside, the nearest place where an attempt can be made stands in, so that the answer is the same whatever exists.
  for (end = nearest_existing(std::move(end));; end = parent_of(end)) {
    Layer layer = writes ? try_writing(end) : try_reading(end);
    if (layer.verdict != Verdict::skipped || finding.ends_inside || end == "/") return layer;
  }
}

Layer KernelLayers::try_reading(const std::string& path) const {
  struct stat status{};
  const int root = root_fd_.get();
  if (::fstatat(root, path.c_str(), &status, 0) != 0 || ::faccessat(root, path.c_str(), R_OK, 0) != 0) {
    return {Verdict::skipped, std::strerror(errno)};
  }
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
    return {Verdict::skipped, "opening a special file can have effects"};
  }
  const Fd opened = open_resolved(root, path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY, 0, 0);
  return outcome_of(static_cast<bool>(opened), "read");
}

// Landlock judges renaming an entry to its own name as removing and making it, and the kernel then does nothing.
// Opening for writing would wake file watchers, and on an overlay would copy the file.
Layer KernelLayers::try_writing(const std::string& path) const {
  std::string entry = path;
  if (path == root_) {
    const auto entries = open_at(root_fd_.get(), ".", O_RDONLY).and_then([](const Fd& listing) {
      return list_directory(listing.get());
    });
    if (!entries || entries->empty()) return {Verdict::skipped, "the root has no entry to try it on"};
    entry = join_path(root_, entries->front().name);
  } else if (path == "/") {
    entry = root_.substr(0, root_.find('/', 1));
  }
  return outcome_of(std::rename(entry.c_str(), entry.c_str()) == 0, "write");
}

}  // namespace beneath::check
