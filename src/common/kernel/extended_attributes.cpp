#include "common/kernel/extended_attributes.hpp"

#include <sys/xattr.h>

#include <algorithm>
#include <map>

#include "common/base/text.hpp"

namespace beneath {
namespace {

using Attributes = std::map<std::string, std::string>;

// `fetch` is a call that gives the size it needs when it is offered none.
Result<std::string> sized_fetch(std::string_view what, auto fetch) {
  ssize_t size = fetch(nullptr, 0);
  std::string bytes(std::max<ssize_t>(size, 0), '\0');
  if (size > 0) size = fetch(bytes.data(), bytes.size());
  if (size < 0) return fail_errno(what);
  bytes.resize(size);
  return bytes;
}

Result<Attributes> attributes_of(int file) {
  Attributes all;
  auto listed =
      sized_fetch("its attributes", [&](char* into, std::size_t size) { return ::flistxattr(file, into, size); });
  if (!listed && listed.error().error_number == ENOTSUP) return all;
  const std::string names = TRY(listed);
  for (const std::string_view word : split(names, '\0')) {
    const std::string name(word);
    all[name] = TRY(
        sized_fetch(name, [&](char* into, std::size_t size) { return ::fgetxattr(file, name.c_str(), into, size); }));
  }
  return all;
}

}  // namespace

Result<bool> copy_extended_attributes(int from, int to) {
  const Attributes wanted = TRY(attributes_of(from));
  const Attributes present = TRY(attributes_of(to));
  // An ACL may take away our right to set the others.
  for (const bool acls : {false, true}) {
    for (const auto& [name, value] : wanted) {
      if (name.starts_with("system.") != acls || (present.contains(name) && present.at(name) == value)) continue;
      if (::fsetxattr(to, name.c_str(), value.data(), value.size(), 0) == 0) continue;
      return Failure(Error{
          Code::permission_denied, cat(acls ? "its ACL" : "its attribute " + name, " cannot be copied"), {}, EPERM});
    }
  }
  for (const auto& [name, value] : present) {
    if (!wanted.contains(name) && ::fremovexattr(to, name.c_str()) != 0) return fail_errno(name);
  }
  return wanted != present;
}

}  // namespace beneath
