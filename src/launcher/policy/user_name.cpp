#include <algorithm>

#include "common/base/text.hpp"
#include "launcher/policy/view.hpp"

namespace beneath::policy {

// LDAP and SSSD answer through sockets that are closed inside, and ssh and Node stop for a user with no name.
void add_user_name(View& view) {
  const std::string_view name = variable("USER").empty() ? variable("LOGNAME") : variable("USER");
  if (view.spec.become || ::geteuid() == 0 || name.empty()) return;
  auto users = read_file(AT_FDCWD, "/etc/passwd", 4 << 20);
  if (!users) return;
  const std::string id = cat(':', ::geteuid(), ':');
  const auto is_ours = [&](std::string_view line) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    return line.substr(0, first) == name || (second != std::string_view::npos && line.substr(second).starts_with(id));
  };
  if (std::ranges::any_of(split(*users, '\n'), is_ours)) return;
  const std::string entry = cat(name, ":x", id, ::getegid(), "::", view.spec.home(), ':', variable("SHELL"));
  if (std::ranges::count(entry, ':') != 6 || entry.find('\n') != std::string::npos) return;
  view.spec.stand_ins.push_back({trace_links("/etc/passwd").end, cat(trim(*users), '\n', entry, '\n')});
}

}  // namespace beneath::policy
