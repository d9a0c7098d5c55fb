#include "launcher/workspace/spelling.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath {
namespace {

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

// A name that is not UTF-8 stays as it is.
std::string composed(const std::string& name) {
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> text(
      ::utf8proc_NFC(reinterpret_cast<const utf8proc_uint8_t*>(name.c_str())), std::free);
  return text ? reinterpret_cast<const char*>(text.get()) : name;
}

std::optional<std::string> stored_name(int root, const std::string& directory, const std::string& name) {
  if (open_beneath(root, join_path(directory, name), O_PATH | O_NOFOLLOW)) return name;
  if (is_ascii(name)) return std::nullopt;
  const auto listing = open_beneath(root, directory, O_RDONLY | O_DIRECTORY);
  if (!listing) return std::nullopt;
  const auto entries = list_directory(listing->get());
  if (!entries) return std::nullopt;
  const std::string wanted = composed(name);
  for (const DirEntry& entry : *entries) {
    if (!is_ascii(entry.name) && composed(entry.name) == wanted) return entry.name;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> stored_spelling(int root, std::string_view relative) {
  if (is_ascii(relative)) return std::nullopt;
  std::string stored = ".";
  for (const std::string_view typed : split(relative, '/')) {
    const auto name = stored_name(root, stored, std::string(typed));
    if (!name) return std::nullopt;
    stored = join_path(stored, *name);
  }
  return stored;
}

}  // namespace beneath
