#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/file.hpp"
#include "common/base/links.hpp"
#include "common/plan/spec.hpp"
#include "launcher/policy/places.hpp"
#include "launcher/policy/settings.hpp"

namespace beneath::policy {

// A Spec being compiled, with what is known of whom to trust.
class View {
 public:
  explicit View(Spec& target) : spec(target), used_roots_(target.names.user_home) {}

  // Declares a tree, without links in its path, that a sandbox may have written.
  void distrust(std::string tree);
  bool is_distrusted(std::string_view path) const;
  // The first link on the route that a sandbox may have made, or null. For reading, one that stays within another
  // workspace is harmless: that sandbox could as well have made a copy.
  const std::string* planted_link(const Route& route, Access access = Access::read) const;
  // Whether the route exists and owes nothing to a sandbox.
  bool trusts(const Route& route) const;

  // Whether a grant so far covers the path as it is spelled.
  bool covers(std::string_view path) const;
  // For a path that the system's administrator controls. Costs no system call.
  void read_system(std::string path);
  // For a path found through the environment. Passed over, with false, if it is missing, chosen by a sandbox, too
  // wide, or holds credentials.
  bool read(const std::string& path);
  bool read(const std::string& path, const Route& route);

  // Where the PATH inside leads for that name, or nothing.
  std::string find_program(std::string_view name) const;
  std::string variable_inside(std::string_view name) const;
  void set_variable(std::string_view name, std::string_view value);
  // Protects the file or tree, and the links that lead to it, as far as a sandbox could otherwise change them.
  void pin(const Route& route);

  Spec& spec;
  std::vector<std::string> prefixes_with_etc;  // Installations whose programs are open, and whose settings are not.

 private:
  std::vector<std::string> distrusted_;
  UsedRoots used_roots_;
};

// Empty if it cannot be read.
std::vector<DirEntry> entries_of(const std::string& directory);

// Makes a directory of Beneath's state if it is missing, and refuses one that another user owns.
Result<Fd> open_state_directory(const Spec& spec, const std::string& path);

void add_system(View& view, bool as_root);
void add_environment(View& view, bool as_root);
void add_user_name(View& view);
void add_toolchains(View& view);
// Makes the program readable, with the rest of its installation.
void add_program(View& view, const std::string& path);
Result<> add_git_identity(View& view);
Result<> add_agents(View& view, const std::vector<AgentSetup>& agents);

}  // namespace beneath::policy
