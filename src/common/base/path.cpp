#include "common/base/path.hpp"

#include "common/base/text.hpp"

namespace beneath {

std::string join_path(std::string_view directory, std::string_view name) {
  if (name == ".") return std::string(directory);
  if (directory == "." || name.starts_with('/')) return std::string(name);
  return cat(directory, directory.ends_with('/') ? "" : "/", name);
}

std::string_view parent_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return path.substr(0, slash == 0 ? 1 : slash);
}

std::string_view last_component(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::optional<std::string_view> relative_to(std::string_view top, std::string_view path) {
  if (top.empty() || !path.starts_with(top)) return std::nullopt;
  if (path.size() == top.size()) return ".";
  if (top == "/") return path.substr(1);
  if (path[top.size()] != '/') return std::nullopt;
  return path.substr(top.size() + 1);
}

std::string normalize(std::string_view absolute) {
  std::string out;
  for (const std::string_view part : split(absolute, '/')) {
    if (part == "..") {
      if (!out.empty()) out.resize(out.rfind('/'));
    } else if (part != ".") {
      out.append("/").append(part);
    }
  }
  return out.empty() ? "/" : out;
}

}  // namespace beneath
