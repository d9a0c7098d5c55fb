#include "launcher/policy/places.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "common/base/hash.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/settings.hpp"

namespace beneath::policy {
namespace {

std::string xdg_directory(const char* name, std::string_view in_home) {
  if (variable(name).starts_with('/')) return normalize(variable(name));
  const std::string home = user_home();
  return home.empty() ? home : join_path(home, in_home);
}

constexpr std::string_view kCredentialsInHome =
    ".ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .pypirc .pgpass .git-credentials .password-store .pki "
    ".vault-token .terraform.d .oci .mozilla .thunderbird .condarc .cargo/credentials .cargo/credentials.toml "
    ".m2/settings.xml .gradle/gradle.properties .gem/credentials .claude .claude.json .codex .gemini .aider "
    ".cache/huggingface/token .config/gh .config/gcloud .config/git .config/op .config/rclone .config/sops "
    ".config/containers .config/google-chrome .config/chromium .config/github-copilot .config/beneath "
    ".local/share/keyrings .local/share/kwalletd .local/share/opencode .local/share/uv/credentials "
    ".local/state/beneath";
constexpr std::string_view kProgramsAmongCredentials = ".claude/local .codex/packages .codex/worktrees .docker/bin";
constexpr std::string_view kCredentialsOfSystem =
    "/etc/shadow /etc/gshadow /etc/sudoers /etc/sudoers.d /etc/ssh /etc/ssl/private /etc/pki/tls/private "
    "/run/secrets /var/run/secrets /run/credentials";

// The path from the user's home or from another's: under sudo, PATH and HOME may belong to different users.
std::optional<std::string_view> from_a_home(std::string_view home, std::string_view path) {
  if (is_within(home, path)) return relative_to(home, path);
  return relative_to(path.starts_with("/home/") ? path.substr(0, path.find('/', sizeof "/home")) : "/root", path);
}

bool has_state(const std::string& root) {
  const auto own = state_directory(root);
  if (own && ::access(own->c_str(), F_OK) == 0) return true;
  // uid 0 runs there as the owner.
  struct stat status{};
  return ::geteuid() == 0 && ::stat(root.c_str(), &status) == 0 && status.st_uid != 0 &&
         ::access(homeless_state(status.st_uid, state_name(root)).c_str(), F_OK) == 0;
}

}  // namespace

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string user_home() {
  // A container's user with no entry in /etc/passwd gets HOME=/.
  const std::string home = variable("HOME").starts_with('/') ? normalize(variable("HOME")) : "/";
  return home == "/" ? "" : home;
}

std::string config_home() { return xdg_directory("XDG_CONFIG_HOME", ".config"); }

std::string beneath_config() {
  const std::string top = config_home();
  return top.empty() ? top : join_path(top, "beneath");
}

std::string beneath_state() {
  const std::string top = xdg_directory("XDG_STATE_HOME", ".local/state");
  return top.empty() ? top : join_path(top, "beneath");
}

std::string expand_home(std::string_view path) {
  if (path != "~" && !path.starts_with("~/")) return std::string(path);
  const std::string home = user_home();
  return home.empty() ? std::string(path) : cat(home, path.substr(1));
}

std::string homeless_state(uid_t user, std::string_view name) {
  return cat(::access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp", "/beneath-", user, '-', name);
}

std::string state_name(std::string_view root) {
  // Short, because a socket's path in the private home must fit in 108 bytes.
  std::string name = ascii_lower(last_component(root).substr(0, 12));
  std::ranges::replace_if(name, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, '_');
  return cat(name, '-', sha256_hex(root).substr(0, 24));
}

bool is_too_wide(std::string_view home, std::string_view path) {
  constexpr std::string_view kWide =
      ". .local .local/share .local/state .config .cache / /home /run /var /var/lib /etc /tmp /var/tmp";
  return is_within(path, home) || std::ranges::count(split(kWide, ' '), from_a_home(home, path).value_or(path)) > 0;
}

bool touches_credentials(std::string_view home, std::string_view path) {
  const auto overlaps = [](std::string_view stores, std::string_view place) {
    return std::ranges::any_of(
        split(stores, ' '), [&](std::string_view store) { return is_within(store, place) || is_within(place, store); });
  };
  if (const auto inside = from_a_home(home, path)) {
    const auto holds = [&](std::string_view place) { return is_within(place, *inside); };
    if (std::ranges::any_of(split(kProgramsAmongCredentials, ' '), holds)) return false;
    return *inside == "." || overlaps(kCredentialsInHome, *inside);
  }
  const std::string padded = cat(path, '/');
  return is_within(path, home) || overlaps(kCredentialsOfSystem, path) || padded.find("/.ssh/") != std::string::npos ||
         padded.find("/.gnupg/") != std::string::npos;
}

bool UsedRoots::hold_without(const Link& link, std::string_view end) const {
  for (auto above = parent_of(link.path); above != "/" && !is_within(above, home_) && !is_within(above, end);
       above = parent_of(above)) {
    const auto [entry, is_new] = known_.try_emplace(std::string(above));
    if (is_new) entry->second = has_state(entry->first);
    if (entry->second) return true;
  }
  return false;
}

const std::string* UsedRoots::link_out(const Route& route) const {
  const auto found = std::ranges::find_if(route.links, [&](const Link& link) { return hold_without(link, route.end); });
  return found == route.links.end() ? nullptr : &found->path;
}

}  // namespace beneath::policy

namespace beneath {

Result<std::string> state_directory(const std::string& root) {
  const std::string top = policy::beneath_state();
  const std::string name = policy::state_name(root);
  return top.empty() ? policy::homeless_state(::geteuid(), name) : join_path(top, name);
}

}  // namespace beneath
