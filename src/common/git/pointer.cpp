#include "common/git/pointer.hpp"

#include "common/base/file.hpp"
#include "common/base/path.hpp"

namespace beneath::git {

std::optional<std::string_view> parse_pointer(Pointer kind, std::string_view text) {
  const std::string_view prefix = kind == Pointer::git_dir ? "gitdir: " : "";
  // Git strips line ends, and nothing else.
  text = text.substr(0, text.find_last_not_of("\r\n") + 1);
  if (!text.starts_with(prefix) || text == prefix || text.find('\0') != std::string_view::npos) return std::nullopt;
  return text.substr(prefix.size());
}

std::optional<std::string> read_pointer(Pointer kind, const std::string& directory) {
  const char* name = kind == Pointer::git_dir ? ".git" : kind == Pointer::common_dir ? "commondir" : "gitdir";
  const std::string text = read_file(AT_FDCWD, join_path(directory, name), kMaxPointerBytes).value_or("");
  const auto target = parse_pointer(kind, text);
  return target ? std::optional(join_path(directory, *target)) : std::nullopt;
}

}  // namespace beneath::git
