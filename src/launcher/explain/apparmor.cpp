#include "launcher/explain/apparmor.hpp"

#include "common/base/hash.hpp"
#include "common/base/text.hpp"

namespace beneath {
namespace {

// AppArmor takes the path for a glob.
std::string attachment(std::string_view path) {
  std::string out = "\"";
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = byte >= ' ' && byte < 0x7f && std::string_view("\\\"*?[]{}^@").find(c) == std::string::npos;
    out += is_plain ? cat(c) : cat('\\', byte >> 6, byte >> 3 & 7, byte & 7);
  }
  return out + '"';
}

}  // namespace

std::vector<std::string> apparmor_profile(std::string_view name, std::string_view program, std::string_view helper) {
  constexpr std::string_view kBody = " flags=(unconfined) { userns, }";
  return {"abi <abi/4.0>,", cat("profile ", name, ' ', attachment(program), kBody),
          cat("profile ", name, "-helper ", attachment(helper), kBody)};
}

std::string apparmor_command(const std::string& program, const std::string& helper) {
  // Each installation has a profile of its own.
  const std::string name = "beneath-" + sha256_hex(program).substr(0, 8);
  std::string command = "printf '%s\\n'";
  for (const std::string& line : apparmor_profile(name, program, helper)) command += ' ' + shell_quote(line);
  return cat(command, " | sudo tee /etc/apparmor.d/", name, " && sudo apparmor_parser -r /etc/apparmor.d/", name);
}

}  // namespace beneath
