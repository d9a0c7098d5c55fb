#include "launcher/workspace/spelling.hpp"

#include <functional>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/base/unicode.hpp"

namespace beneath {
namespace {

using Opener = std::function<Result<Fd>(const std::string& path, int flags)>;

std::optional<std::string> stored_name(const Opener& open, const std::string& directory, std::string_view name) {
  if (open(join_path(directory, name), O_PATH | O_NOFOLLOW)) return std::string(name);
  if (is_ascii(name)) return std::nullopt;
  const auto listing = open(directory, O_RDONLY | O_DIRECTORY);
  if (!listing) return std::nullopt;
  const auto entries = list_directory(listing->get());
  if (!entries) return std::nullopt;
  const std::string wanted = composed(name);
  for (const DirEntry& entry : *entries) {
    if (!is_ascii(entry.name) && composed(entry.name) == wanted) return entry.name;
  }
  return std::nullopt;
}

std::optional<std::string> stored_path(const Opener& open, std::string stored, std::string_view path) {
  if (is_ascii(path)) return std::nullopt;
  for (const std::string_view typed : split(path, '/')) {
    const auto name = stored_name(open, stored, typed);
    if (!name) return std::nullopt;
    stored = join_path(stored, *name);
  }
  return stored;
}

}  // namespace

std::optional<std::string> stored_spelling(int root, std::string_view relative) {
  return stored_path([root](const std::string& path, int flags) { return open_beneath(root, path, flags); }, ".",
                     relative);
}

std::string stored_spelling(const std::string& absolute) {
  const auto open = [](const std::string& path, int flags) { return open_at(AT_FDCWD, path, flags); };
  return stored_path(open, "/", absolute).value_or(absolute);
}

std::optional<std::string> name_shown_as(std::string_view shown) {
  std::string name;
  for (std::string_view rest = shown; !rest.empty();) {
    const auto byte =
        rest.starts_with("\\x") && rest.size() >= 4 ? parse_number<unsigned char>(rest.substr(2, 2), 16) : std::nullopt;
    name += byte ? static_cast<char>(*byte) : rest[0];
    rest.remove_prefix(byte ? 4 : 1);
  }
  // No slash or dot is shown as an escape, so the name cannot have become a path.
  if (name == shown || name.find('\0') != std::string::npos || printable(name) != shown) return std::nullopt;
  return name;
}

}  // namespace beneath
