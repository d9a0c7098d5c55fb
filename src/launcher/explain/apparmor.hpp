#pragma once

#include <string>
#include <string_view>
#include <vector>

// Ubuntu lets only programs that have an AppArmor profile use a user namespace.
namespace beneath {

// The lines of a profile that gives these two programs that one right. packaging/apparmor is the same for the .deb.
std::vector<std::string> apparmor_profile(std::string_view name, std::string_view program, std::string_view helper);
// One shell command that installs and loads it.
std::string apparmor_command(const std::string& program, const std::string& helper);

}  // namespace beneath
