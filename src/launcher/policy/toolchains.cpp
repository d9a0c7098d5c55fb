// What PATH leads to. A directory of programs is rarely enough: they need the rest of their installation, which
// often stands beside credentials.

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/view.hpp"

namespace beneath::policy {
namespace {

// A version manager, whose programs find the real ones through its own directory.
struct Manager {
  const char* variable;          // Names that directory. It is set inside, where HOME is another.
  std::string_view usual;        // Where it is otherwise, from the home.
  std::string_view parts;        // What to read there.
  std::string_view choice = {};  // A file in the home that picks the versions.
};

constexpr auto kManagers = std::to_array<Manager>({
    {"PYENV_ROOT", ".pyenv", "."},
    {"RBENV_ROOT", ".rbenv", "bin libexec shims versions version rbenv.d"},
    {"NODENV_ROOT", ".nodenv", "bin libexec shims versions version nodenv.d"},
    {"GOENV_ROOT", ".goenv", "."},
    {"VOLTA_HOME", ".volta", "bin tools layout.v3 layout.v4"},
    {"ASDF_DATA_DIR", ".asdf", ".", ".tool-versions"},
    {"MISE_DATA_DIR", ".local/share/mise", "shims installs", ".tool-versions"},
    {"ELAN_HOME", ".elan", "."},
});

// Where the installers that fill ~/.local/bin keep the programs themselves.
constexpr std::string_view kBehindLocalBin = "lib pipx/venvs share/pipx/venvs share/uv/tools share/uv/python";

// The parts of an installation, by a name that marks its kind. Left out: etc, conf and dot files, where npm, pip,
// conda and Maven keep tokens.
struct Layout {
  std::string_view marker;
  std::string_view parts;
};
constexpr std::string_view kUsualParts = "bin sbin lib lib32 lib64 libexec include share";
constexpr auto kLayouts = std::to_array<Layout>({
    {"pyvenv.cfg", "pyvenv.cfg"},
    {"conda-meta", "condabin ssl compiler_compat go x86_64-* aarch64-*"},
    {"jmods", "jmods release conf"},                // A JDK.
    {"release", "release jre"},                     // An older or smaller one.
    {"go.env", "go.env VERSION api misc pkg src"},  // Go itself, unlike a GOPATH.
    {"boot", "boot"},                               // Maven.
    {"Cellar", "Cellar opt"},                       // Homebrew.
    {"nvvm", "nvvm targets"},                       // CUDA.
    {"package.json", "package.json"},               // Yarn.
});

bool is_executable_file(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & S_IXUSR) != 0;
}

// Whether Maven's settings hold a secret outside the comments, which are full of examples.
bool holds_password(const std::string& file) {
  std::string text = read_file(AT_FDCWD, file, 1 << 20).value_or("<password>");
  for (std::size_t start = 0; (start = text.find("<!--", start)) != std::string::npos;) {
    text.erase(start, text.find("-->", start) - start);
  }
  return std::ranges::any_of(split("<password> <passphrase> <httpHeaders>", ' '),
                             [&](std::string_view tag) { return text.find(tag) != std::string::npos; });
}

// `prefix` is trusted and has no links.
void add_prefix(View& view, const std::string& prefix) {
  if (is_too_wide(view.spec.names.user_home, prefix)) return;
  const std::vector<DirEntry> entries = entries_of(prefix);
  const auto has = [&](std::string_view name) { return std::ranges::count(entries, name, &DirEntry::name) > 0; };
  std::string parts(kUsualParts);
  for (const Layout& layout : kLayouts) {
    if (has(layout.marker)) parts += cat(' ', layout.parts);
  }
  // `state` holds the variables that the user has attached to a conda environment.
  if (has("conda-meta") && ::access((prefix + "/conda-meta/state").c_str(), F_OK) != 0) parts += " conda-meta";
  if (has("release") && has("legal")) parts += " conf";
  if (has("VERSION") && has("api")) parts += " VERSION pkg src";

  for (const DirEntry& entry : entries) {
    if (!is_listed(parts, entry.name)) continue;
    const std::string path = join_path(prefix, entry.name);
    const Route route = entry.type == DT_LNK ? trace_links(path) : Route{path};
    if (is_within(prefix, route.end)) view.read(path, route);
  }
  if (has("etc")) view.prefixes_with_etc.push_back(prefix);
  if (has("pyvenv.cfg")) add_program(view, prefix + "/bin/python");
  if (has("boot") && view.read(prefix + "/conf/logging")) {
    view.read(prefix + "/conf/toolchains.xml");
    if (!holds_password(prefix + "/conf/settings.xml")) view.read(prefix + "/conf/settings.xml");
  }
}

// Links in a directory of programs, such as ~/bin, lead to installations elsewhere.
void add_linked_programs(View& view, const std::string& directory) {
  for (const DirEntry& entry : entries_of(directory)) {
    if (entry.type != DT_LNK) continue;
    const std::string link = join_path(directory, entry.name);
    const auto target = read_link(AT_FDCWD, link);
    if (target && !view.covers(normalize(join_path(directory, *target)))) add_program(view, link);
  }
}

bool add_manager(View& view, std::string_view entry, const std::string& home) {
  for (const Manager& manager : kManagers) {
    const std::string_view named = variable(manager.variable);
    std::string top = named.starts_with('/') ? normalize(named) : "";
    if (!is_within(top, entry)) {
      const std::size_t at = entry.find(cat('/', manager.usual, '/'));
      if (at == std::string_view::npos) continue;
      top = entry.substr(0, at + 1 + manager.usual.size());
    }
    if (!view.trusts(trace_links(top))) return true;
    for (const std::string_view part : split(manager.parts, ' ')) view.read(join_path(top, part));
    view.set_variable(manager.variable, top);
    if (const std::string choice = cat(home, '/', manager.choice); !manager.choice.empty() && view.read(choice)) {
      view.spec.seeds.push_back({Seed::Kind::symlink, std::string(manager.choice), choice});
    }
    return view.covers(entry);
  }
  return false;
}

// rustup's proxies may stand in any directory, /usr/bin included.
void add_rustup(View& view, const std::string& home) {
  const std::string top(variable("RUSTUP_HOME").starts_with('/') ? variable("RUSTUP_HOME") : home + "/.rustup");
  if (::access((top + "/settings.toml").c_str(), F_OK) == 0 && view.read(top)) view.set_variable("RUSTUP_HOME", top);
}

void add_behind_local_bin(View& view, const std::string& local) {
  for (const std::string_view part : split(kBehindLocalBin, ' ')) view.read(join_path(local, part));
  if (local.find('\n') != std::string::npos) return;
  // Scripts from `pip install --user` look for their packages under HOME. New ones still go to the private home.
  for (const DirEntry& entry : entries_of(local + "/lib")) {
    if (!entry.name.starts_with("python")) continue;
    const std::string packages = cat("/lib/", entry.name, "/site-packages");
    view.spec.seeds.push_back({Seed::Kind::file, cat(".local", packages, "/beneath.pth"), cat(local, packages, '\n')});
  }
}

// pnpm keeps its programs beside its store, whose name the private store must be free to take. From version 11 on
// they are links into the store, which then has to be open.
bool add_around_pnpm_store(View& view, const std::string& entry, const Route& route) {
  if (last_component(route.end) != "pnpm" || !view.trusts(route)) return false;
  for (const DirEntry& version : entries_of(route.end + "/store")) {
    if (::access(cat(route.end, "/store/", version.name, "/links").c_str(), F_OK) == 0) return false;
  }
  for (const DirEntry& each : entries_of(route.end)) {
    if (each.name != "store") view.read(join_path(entry, each.name));
  }
  return true;
}

void add_path_entry(View& view, const std::string& entry, const std::string& home) {
  if (add_manager(view, entry, home)) return;
  const Route route = trace_links(entry);
  if (add_around_pnpm_store(view, entry, route)) return;
  const bool known = view.covers(route.end);
  if (!view.read(entry, route) || known) return;
  const std::string prefix(parent_of(route.end));
  if (const std::string spelled = normalize(entry); spelled.ends_with("/.local/bin")) {
    add_behind_local_bin(view, std::string(parent_of(spelled)));
  } else if (is_listed("bin sbin condabin", last_component(route.end))) {
    add_prefix(view, prefix);
    // An installation's own bin has hundreds of links, none of which leaves it.
    if (view.covers(prefix + "/lib")) return;
  }
  add_linked_programs(view, route.end);
}

}  // namespace

void add_program(View& view, const std::string& path) {
  const Route route = trace_links(path);
  if (!view.trusts(route) || !is_executable_file(route.end)) return;
  if (!view.covers(route.end)) {
    constexpr std::string_view kPackages = "/node_modules/";
    const std::string_view directory = parent_of(route.end);
    if (const std::size_t at = route.end.find(kPackages); at != std::string::npos) {
      view.read(route.end.substr(0, at + kPackages.size() - 1));
    } else if (last_component(directory) == "bin" && view.read(std::string(directory))) {
      add_prefix(view, std::string(parent_of(directory)));
    }
  }
  view.read(path, route);
}

void add_toolchains(View& view) {
  const std::string home = user_home();
  const std::string path = view.variable_inside("PATH");
  add_rustup(view, home);
  for (const std::string_view entry : split(path, ':')) {
    if (entry.starts_with('/') && !view.covers(entry)) add_path_entry(view, std::string(entry), home);
  }
  for (const char* name : {"JAVA_HOME", "GOROOT"}) {
    const std::string programs = view.variable_inside(name) + "/bin";
    if (programs.starts_with('/') && !view.covers(programs)) add_path_entry(view, programs, home);
  }
  // Images install into /opt, which may be closed, and link from here.
  if (!view.covers("/opt")) add_linked_programs(view, "/usr/local/bin");
}

}  // namespace beneath::policy
