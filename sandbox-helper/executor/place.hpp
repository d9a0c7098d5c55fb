#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"

namespace beneath::executor {

struct OpenFile {
  Fd fd;
  struct stat status{};
  std::size_t size() const { return static_cast<std::size_t>(status.st_size); }
};

// For reading. Anything but a regular file is refused, without waiting on it.
Result<OpenFile> open_regular(int root, const std::string& path);
Result<> require_regular(const struct stat& status, const std::string& path);
bool same_file(const struct stat& one, const struct stat& other);

enum class Parents { must_exist, create };

// A directory entry, which need not exist: its parent, opened beneath the root, and one plain component. That is all
// that a system call with no RESOLVE_BENEATH of its own is ever given.
class Place {
 public:
  static Result<Place> find(int root, const std::string& path, Parents parents);

  int directory() const { return parent_ ? parent_.get() : root_; }
  const char* name() const { return path_.c_str() + (path_.rfind('/') + 1); }
  const std::string& path() const { return path_; }

  // Of the entry itself, even if it is a link. Nothing if it is missing.
  Result<std::optional<struct stat>> status() const;
  Result<OpenFile> open_regular() const;
  // Returns false if a directory is there already.
  Result<bool> make_directory() const;
  // Moves `name` in `directory` here.
  Result<> rename_from(int directory, const char* name, bool overwrite) const;

 private:
  Place(int root, Fd parent, std::string path) : root_(root), parent_(std::move(parent)), path_(std::move(path)) {}

  int root_;
  Fd parent_;
  std::string path_;
};

}  // namespace beneath::executor
