#include "launcher/policy/view.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath::policy {

void View::distrust(std::string tree) {
  if (!tree.empty()) distrusted_.push_back(std::move(tree));
}

bool View::is_distrusted(std::string_view path) const {
  return std::ranges::any_of(distrusted_, [&](const std::string& tree) { return is_within(tree, path); });
}

const std::string* View::planted_link(const Route& route, Access access) const {
  const auto found = std::ranges::find_if(route.links, [&](const Link& link) {
    return is_distrusted(link.path) || (access == Access::write && used_roots_.hold(link));
  });
  return found == route.links.end() ? used_roots_.link_out(route) : &found->path;
}

bool View::trusts(const Route& route) const {
  return route.exists && planted_link(route) == nullptr && !is_distrusted(route.end);
}

bool View::covers(std::string_view path) const {
  return std::ranges::any_of(spec.grants, [&](const Grant& grant) {
    return grant.access != Access::name_only && is_within(grant.path, path);
  });
}

void View::read_system(std::string path) { spec.grants.push_back({std::move(path)}); }

bool View::read(const std::string& path) { return read(path, trace_links(path)); }

bool View::read(const std::string& path, const Route& route) {
  if (!trusts(route)) return false;
  if (!covers(route.end)) {
    if (is_too_wide(spec.names.user_home, route.end) || touches_credentials(spec.names.user_home, route.end) ||
        is_within(route.end, spec.state_dir)) {
      return false;
    }
    spec.grants.push_back({route.end});
  }
  if (!std::ranges::all_of(route.links, [&](const Link& link) { return covers(link.path); })) {
    spec.grants.push_back({path, Access::name_only});
  }
  return true;
}

std::string View::find_program(std::string_view name) const {
  const std::string search = variable_inside("PATH");
  for (const std::string_view directory : split(search, ':')) {
    std::string path = join_path(directory, name);
    if (path.starts_with('/') && ::access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

std::string View::variable_inside(std::string_view name) const {
  const std::string start = cat(name, '=');
  const auto found = std::ranges::find_if(spec.env, [&](const std::string& each) { return each.starts_with(start); });
  return found == spec.env.end() ? "" : found->substr(start.size());
}

void View::set_variable(std::string_view name, std::string_view value) {
  const std::string start = cat(name, '=');
  std::erase_if(spec.env, [&](const std::string& setting) { return setting.starts_with(start); });
  spec.env.push_back(cat(start, value));
}

void View::pin(const Route& route) {
  for (const Link& link : route.links) {
    if (is_distrusted(link.path)) spec.names.pinned.push_back(link.path);
  }
  if (is_distrusted(route.end)) spec.names.pinned.push_back(route.end);
}

Result<Fd> open_state_directory(const Spec& spec, const std::string& path) {
  TRY(make_directories(std::string(parent_of(path)), S_IRWXU));
  const bool made = ::mkdir(path.c_str(), S_IRWXU) == 0;
  Fd directory = TRY(open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  if (made && spec.become && ::fchown(directory.get(), spec.uid, spec.gid) != 0) return fail_errno(path);
  struct stat status{};
  if (::fstat(directory.get(), &status) != 0) return fail_errno(path);
  if (status.st_uid != (spec.become ? spec.uid : ::geteuid())) {
    return fail(Code::permission_denied, cat(path, " belongs to another user, so nothing is kept there; remove it"));
  }
  return directory;
}

std::vector<DirEntry> entries_of(const std::string& directory) {
  return list_directory(AT_FDCWD, directory).value_or(std::vector<DirEntry>{});
}

}  // namespace beneath::policy
