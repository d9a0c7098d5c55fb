// The tools that make, copy, move and remove directory entries.

#include <sys/sendfile.h>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/executor/file_call.hpp"
#include "sandbox-helper/executor/replacement.hpp"

namespace beneath::executor {
namespace {

Result<struct stat> existing(const Place& place) {
  const auto status = TRY(place.status());
  if (!status) return fail_errno(place.path(), ENOENT);
  return *status;
}

Result<Place> find_destination(const FileCall& call, const struct stat& source) {
  const FileRequest& request = call.request;
  Place place = TRY(Place::find(call.root, request.destination, Parents::create));
  const auto status = TRY(place.status());
  if (status && same_file(*status, source)) {
    return fail(Code::invalid_arguments, cat(request.path, " and ", request.destination, " are the same file"));
  }
  if (status && !request.overwrite) {
    return fail(Code::already_exists, cat(request.destination, ": already exists; ",
                                          S_ISDIR(status->st_mode) ? "to put something in a directory, add its name"
                                                                   : "set overwrite to replace it"));
  }
  return place;
}

std::string describe_transfer(std::string_view verb, const FileRequest& request) {
  return cat(verb, " ", printable(request.path), " to ", printable(request.destination));
}

}  // namespace

Result<FileOutput> copy_file(FileCall& call) {
  const FileRequest& request = call.request;
  const OpenFile source = TRY(open_regular(call.root, request.path));
  const Place place = TRY(find_destination(call, source.status));
  Replacement replacement = TRY(Replacement::begin(call, place, source.status.st_mode & 0777));
  std::size_t size = 0;
  const auto fill = [&](int fd) -> Result<> {
    for (;;) {
      if (std::max(size, source.size()) > kQuickBytes) TRY(call.checkpoint());
      const ssize_t count = TEMP_FAILURE_RETRY(::sendfile(fd, source.fd.get(), nullptr, 8 << 20));
      if (count < 0) return fail_errno(request.destination);
      if (count == 0) return {};
      size += count;
    }
  };
  TRY(replacement.commit(fill, request.overwrite ? Replacement::Over::anything : Replacement::Over::nothing));
  return FileOutput{cat(describe_transfer("copied", request), replacement.remark()), {number("size", size)}};
}

Result<FileOutput> move_file(FileCall& call) {
  const FileRequest& request = call.request;
  const Place source = TRY(Place::find(call.root, request.path, Parents::must_exist));
  const struct stat status = TRY(existing(source));
  if (S_ISDIR(status.st_mode)) {
    if (is_within(request.path, request.destination)) {
      return fail(Code::invalid_arguments, cat(request.path, ": a directory cannot be moved into itself"));
    }
    TRY(call.checkpoint());  // The broker looks through it for protected names.
  }
  const Place destination = TRY(find_destination(call, status));
  auto moved = destination.rename_from(source.directory(), source.name(), request.overwrite);
  if (!moved && moved.error().error_number == EXDEV) {
    moved.error().message = cat(request.path, " cannot be moved to ", request.destination,
                                " in one step, so nothing was moved; `mv` in bash can copy it and remove the original");
  }
  TRY(moved);
  return FileOutput{describe_transfer("moved", request)};
}

Result<FileOutput> create_dir(FileCall& call) {
  const std::string& path = call.request.path;
  bool created = false;
  if (path != ".") {
    const Place place = TRY(Place::find(call.root, path, Parents::create));
    created = TRY(place.make_directory());
  }
  return FileOutput{cat(created ? "created " : "already there: ", printable(path)), {flag("created", created)}};
}

Result<FileOutput> delete_file(FileCall& call) {
  const Place place = TRY(Place::find(call.root, call.request.path, Parents::must_exist));
  if (::unlinkat(place.directory(), place.name(), 0) != 0) return fail_errno(place.path());
  return FileOutput{cat("deleted ", printable(place.path()))};
}

Result<FileOutput> remove_dir(FileCall& call) {
  const Place place = TRY(Place::find(call.root, call.request.path, Parents::must_exist));
  if (::unlinkat(place.directory(), place.name(), AT_REMOVEDIR) != 0) {
    if (errno != ENOTEMPTY && errno != EEXIST) return fail_errno(place.path());
    if (!call.request.force) {
      return fail(Code::not_empty, cat(place.path(), ": not empty; set force to remove it with all that it holds"));
    }
    TRY(call.checkpoint());
    auto removed = remove_tree(place.directory(), place.name());
    if (!removed) removed.error().message = cat(place.path(), ": not all was removed: ", removed.error().message);
    TRY(removed);
  }
  return FileOutput{cat("removed ", printable(place.path()))};
}

}  // namespace beneath::executor
