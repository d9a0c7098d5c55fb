#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/view.hpp"

namespace beneath::policy {
namespace {

constexpr std::string_view kSystem =
    "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /snap /run/current-system/sw "
    "/var/lib/ca-certificates /var/lib/dpkg /var/lib/gems /var/lib/ghc /var/lib/texmf";
// File modes guard these against an ordinary user, but not against their owner.
constexpr std::string_view kSystemForUsers = "/etc /opt /sys";
constexpr std::string_view kSystemForRoot = "/sys/devices/system /sys/fs/cgroup /sys/kernel/mm";

// These may be links to places that are otherwise closed, such as /run.
constexpr std::string_view kLinksInEtc = "resolv.conf hosts localtime";

// What uid 0 may read in /etc.
constexpr std::string_view kEtcForRoot =
    "ImageMagick-* R alpine-release alternatives arch-release bash.bashrc bashrc ca-certificates clang "
    "crypto-policies debian_version dpkg emacs fedora-release fonts fpc* gai.conf gdb gnucobol gnutls groff group "
    "host.conf hostname hosts inputrc issue java* ld-musl-* ld.so.* locale.alias locale.conf localtime login.defs "
    "lsb-release machine-id magic manpath.config mime.types mono nanorc nsswitch.conf ocamlfind.conf os-release "
    "papersize passwd perl php profile profile.d protocols python* redhat-release resolv.conf services sgml shells "
    "terminfo texmf timezone vim vimrc xml zsh zshenv zshrc";
// Files that may hold a password, in which case their mode says so, and the open parts of directories that hold keys.
constexpr std::string_view kEtcForRootIfPublic =
    "gitconfig gitattributes npmrc pip.conf wgetrc maven/m2.conf maven/logging maven/settings.xml "
    "maven/toolchains.xml ssl/certs ssl/cert.pem ssl/openssl.cnf pki/ca-trust pki/java pki/tls/certs "
    "pki/tls/openssl.cnf ssh/ssh_config ssh/ssh_config.d ssh/ssh_known_hosts apt/sources.list.d";

// A service's home may be /opt/ci or /usr/home/ci, and a workspace /opt/app with other projects beside it.
void add_around_private(View& view, const std::string& tree) {
  const std::string_view home = view.spec.names.user_home;
  const std::string_view state = parent_of(view.spec.state_dir);
  if (tree == state || (tree == "/opt" && is_within(tree, view.spec.root()))) return;
  // Accounts that nobody logs in to have /bin or /usr/sbin for a home.
  if (!is_within(tree, state) && (!is_within(tree, home) || home.ends_with("bin"))) return view.read_system(tree);
  if (tree == home) return;
  for (const DirEntry& entry : entries_of(tree)) {
    if (entry.type != DT_LNK) add_around_private(view, join_path(tree, entry.name));
  }
}

void add_etc_for_root(View& view) {
  const auto allowed = split(kEtcForRoot, ' ');
  std::vector<DirEntry> entries = entries_of("/etc");
  if (entries.empty()) {  // Inside another Beneath it cannot be listed.
    for (const std::string_view name : allowed) entries.push_back({std::string(name), DT_UNKNOWN});
  }
  for (const DirEntry& entry : entries) {
    if (entry.type != DT_LNK && is_listed(allowed, entry.name)) view.read_system("/etc/" + entry.name);
  }
  for (const std::string_view name : split(kEtcForRootIfPublic, ' ')) {
    std::string path = cat("/etc/", name);
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) continue;
    if ((status.st_mode & S_IROTH) != 0) {
      view.read_system(std::move(path));
    } else if (name == "gitconfig") {
      view.set_variable("GIT_CONFIG_NOSYSTEM", "1");  // git stops at a file that it can see and cannot read.
    }
  }
}

}  // namespace

void add_system(View& view, bool as_root) {
  for (const std::string_view list : {kSystem, as_root ? kSystemForRoot : kSystemForUsers}) {
    for (const std::string_view path : split(list, ' ')) add_around_private(view, std::string(path));
  }
  if (as_root) add_etc_for_root(view);
  for (const std::string_view name : split(kLinksInEtc, ' ')) {
    std::string path = cat("/etc/", name);
    const auto target = read_link(AT_FDCWD, path);
    if (!target || target->starts_with("/usr/share/")) continue;
    if (const Route route = trace_links(path); view.trusts(route) && !view.covers(route.end)) {
      view.read_system(std::move(path));
    }
  }
}

}  // namespace beneath::policy
