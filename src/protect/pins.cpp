#include "protect/pins.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/file.hpp"
#include "base/links.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "git/config.hpp"
#include "protect/git_layout.hpp"

namespace beneath {
namespace {

bool names_a_command(std::string_view key) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"fsmonitor", "editor", "pager", "sshcommand", "askpass", "clean", "smudge",
                                       "process", "textconv", "command", "external", "driver", "program", "helper"});
  return std::ranges::find(kNames, key.substr(key.rfind('.') + 1)) != kNames.end() && !key.starts_with("alias.");
}

class PinFinder {
 public:
  explicit PinFinder(const Protection& protection) : protection_(protection) {}

  Result<Pins> find() && {
    for (const char* name : {".mcp.json", ".claude/settings.json", ".claude/settings.local.json", ".codex",
                             ".gemini/settings.json", ".vscode/tasks.json", ".vscode/settings.json", ".envrc"}) {
      pin(name, kAutoRunRule);
    }
    pins_.claude_dir = trace_links(join_path(protection_.root, ".claude")).end;
    for (const std::string& path : protection_.pinned)
      pin_with_entries(path, "Beneath or git takes its settings from it");
    for (const std::string& glob : protection_.protect) {
      if (glob.find_first_of("*?[{\\") == std::string::npos) pin(glob, kUserRule);
    }
    for (const std::string& value : protection_.global_hooks_paths) pin_hooks_path(value);
    for (RelativePin& global : pins_.relative) global.in_every_repository = true;
    if (!protection_.git_dir.empty()) TRY(pin_repository());
    if (!unreadable_.empty())
      return fail(Code::protected_path, cat("protected names cannot be told while ", unreadable_, " cannot be read"));
    return std::move(pins_);
  }

 private:
  static constexpr int kMaxIncludeDepth = 10;  // As in git.

  // A command can take permissions away in the workspace, so there what cannot be read must not pass for absent.
  void note_unreadable(const std::string& path, int cause) {
    const bool in_reach = is_within(protection_.root, path) || is_within(protection_.common_dir, path);
    if (in_reach && cause != ENOENT && cause != ENOTDIR && cause != ELOOP && cause != 0) unreadable_ = path;
  }

  std::string pin(std::string_view path, std::string_view rule, bool whole_tree = true) {
    Route route = trace_links(join_path(protection_.root, path));
    note_unreadable(route.unreadable, EACCES);
    for (Link& link : route.links) pins_.list.push_back({std::move(link.path), rule, false});
    pins_.list.push_back({route.end, rule, whole_tree});
    return route.end;
  }

  // A hook is often a link to a script among the workspace's ordinary content.
  void pin_linked_entries(const std::string& directory, std::string_view rule) {
    const auto listing = open_at(AT_FDCWD, directory, O_RDONLY | O_DIRECTORY);
    if (!listing) return note_unreadable(directory, listing.error().error_number);
    for (const DirEntry& entry : list_directory(listing->get()).value_or(std::vector<DirEntry>{})) {
      if (entry.type == DT_LNK) pin(join_path(directory, entry.name), rule);
    }
  }

  void pin_with_entries(std::string_view path, std::string_view rule) { pin_linked_entries(pin(path, rule), rule); }

  // The layout's own rules cover these names, but not where they lead if they are links.
  void pin_if_link(const std::string& path, std::string_view rule) {
    if (read_link(AT_FDCWD, path)) pin(path, rule);
  }

  Result<> pin_repository() {
    pin(protection_.git_dir, kPointerRule, false);
    pin(protection_.common_dir, kPointerRule, false);
    pin(".git", kPointerRule, false);
    const std::string hooks = join_path(protection_.common_dir, "hooks");
    pin_if_link(hooks, kHookRule);
    pin_linked_entries(hooks, kHookRule);
    for (const std::string& config :
         {join_path(protection_.common_dir, "config"), join_path(protection_.git_dir, "config.worktree")}) {
      pin_if_link(config, kConfigRule);
      TRY(pin_what_config_names(config, 0));
    }
    return {};
  }

  std::string expand(const std::string& value, std::string_view base) const {
    if (value.starts_with("~/")) return join_path(protection_.user_home, value.substr(2));
    return join_path(base, value);
  }

  void pin_in_other_checkouts(std::string_view path) {
    if (path.starts_with('/') || path.starts_with("~/") || normalize(cat('/', path)) == "/.git/hooks") return;
    const bool climbs = std::ranges::count(split(path, '/'), "..") > 0;
    pins_.relative.push_back({climbs ? "." : normalize(cat('/', path)).substr(1)});
  }

  void pin_hooks_path(const std::string& value) {
    const std::string path = normalize(expand(value, protection_.root));
    if (path == protection_.root) {
      for (const std::string_view hook : split(kHookNames, ' ')) {
        pin(hook, kHookRule);
        pin_in_other_checkouts(join_path(value, hook));
      }
      return;
    }
    pin_with_entries(expand(value, protection_.root), kHookRule);
    pin_in_other_checkouts(value);
    // Husky's hooks only hand over to the scripts one level up.
    if (!path.ends_with("/.husky/_")) return;
    pin_with_entries(parent_of(path), kHookRule);
    pin_in_other_checkouts(value.substr(0, value.rfind("/_")));
  }

  // The program, and the script that it is given, if they are named by a path.
  void pin_command(std::string_view command) {
    for (std::string_view word : split(command, ' ')) {
      word.remove_prefix(std::min(word.find_first_not_of("!'\""), word.size()));
      word = word.substr(0, word.find_last_not_of("'\"") + 1);
      const std::string path = expand(std::string(word), protection_.root);
      struct stat status{};
      const bool exists = ::stat(path.c_str(), &status) == 0;
      if (exists ? !S_ISREG(status.st_mode) : word.find('/') == std::string_view::npos) continue;
      pin(path, kConfigRule);
      pin_in_other_checkouts(word);
    }
  }

  Result<> pin_what_config_names(const std::string& file, int depth) {
    const auto text = read_file(AT_FDCWD, file, git::kMaxConfigBytes);
    if (!text && text.error().code != Code::too_large) {
      note_unreadable(normalize(file), text.error().error_number);
      return {};
    }
    const auto entries = text.and_then([](const std::string& bytes) { return git::parse_config(bytes); });
    if (!entries) {
      return fail(Code::protected_path, cat("cannot tell what ", file, " makes git run: ", entries.error().message));
    }
    for (const auto& [key, value] : *entries) {
      if (!value || value->empty()) continue;
      if (key == "core.hookspath") pin_hooks_path(*value);
      if (names_a_command(key)) pin_command(*value);
      if (key == "include.path" || (key.starts_with("includeif.") && key.ends_with(".path"))) {
        const std::string included = expand(*value, parent_of(file));
        pin(included, kConfigRule);
        if (depth < kMaxIncludeDepth) TRY(pin_what_config_names(included, depth + 1));
      }
    }
    return {};
  }

  const Protection& protection_;
  Pins pins_;
  std::string unreadable_;
};

}  // namespace

Result<Pins> find_pins(const Protection& protection) { return PinFinder(protection).find(); }

}  // namespace beneath
