#include "common/protect/pins.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>

#include "common/base/file.hpp"
#include "common/base/links.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/config.hpp"
#include "common/git/layout.hpp"
#include "common/git/pointer.hpp"

namespace beneath {
namespace {

// The last parts of the keys that name a command, and of those whose command `git status` runs.
constexpr std::string_view kCommandKeys =
    "fsmonitor editor pager sshcommand askpass clean smudge process textconv command external driver program helper";
constexpr std::string_view kStatusKeys = "clean process fsmonitor";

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
    pins_.relative_hooks = protection_.relative_hooks;
    if (!protection_.git_dir.empty()) TRY(pin_repository());
    if (!unreadable_.empty())
      return fail(Code::protected_path, cat("protected names cannot be told while ", unreadable_, " cannot be read"));
    return std::move(pins_);
  }

 private:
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
    return join_path(base, git::parse_path(value, protection_.user_home));
  }

  // In the other checkouts in the workspace that go by this config, which must then stay where their records say.
  void pin_in_linked_worktrees(const std::string& relative) {
    const std::string records = join_path(protection_.common_dir, "worktrees");
    const auto entries = list_directory(AT_FDCWD, records);
    if (!entries) return note_unreadable(records, entries.error().error_number);
    for (const DirEntry& entry : *entries) {
      const std::string record = join_path(records, entry.name);
      pin(record + "/gitdir", kConfigRule);
      const std::string top(parent_of(normalize(git::read_pointer(git::Pointer::checkout, record).value_or("/"))));
      if (!is_below(protection_.root, top)) continue;
      pin(top, kConfigRule, false);
      pin(join_path(top, relative), kConfigRule);
    }
  }

  void pin_hooks_path(const std::string& value) {
    const std::string path = normalize(expand(value, protection_.root));
    pins_.relative_hooks |= expand(value, ".")[0] != '/';
    if (path == protection_.root) {
      for (const std::string_view hook : split(kHookNames, ' ')) pin(hook, kHookRule);
      return;
    }
    pin_with_entries(expand(value, protection_.root), kHookRule);
    // Husky's hooks only hand over to the scripts one level up.
    if (path.ends_with("/.husky/_")) pin_with_entries(parent_of(path), kHookRule);
  }

  // Pins the word if it may name a program or a script by a path from `base`. True if there is such a file.
  bool pin_word(const std::string& word, std::string_view base) {
    const std::string path = expand(word, base);
    struct stat status{};
    const bool exists = ::stat(path.c_str(), &status) == 0;
    if (exists ? S_ISREG(status.st_mode) : word.find('/') != std::string::npos) pin(path, kConfigRule);
    return S_ISREG(status.st_mode);
  }

  void pin_command(std::string command, bool run_by_status) {
    const bool expands = command.find_first_of("$`") != std::string::npos;
    std::ranges::replace_if(
        command, [](char c) { return std::string_view("!'\"\t\n;|&<>()`").find(c) != std::string_view::npos; }, ' ');
    const auto pieces = split(command, ' ');
    for (const std::string_view piece : pieces) {
      std::string word(piece);
      const bool is_program =
          piece.data() == pieces[0].data() && piece[0] != '/' && piece.find('/') != std::string_view::npos;
      // As in "$(git rev-parse --show-toplevel)"/script, or the same from the git directory.
      if (expands && (word[0] == '/' || word[0] == '$') && word.find('/') != std::string::npos) {
        pin_word(word, protection_.root);
        word = "." + word.substr(word.find('/'));
        pin_word(word, protection_.common_dir);
      }
      const bool relative = (pin_word(word, protection_.root) || is_program) && expand(word, ".")[0] != '/';
      if (!relative || !run_by_status || word.starts_with(".git/hooks/")) continue;
      pins_.relative_filters = true;
      pin_in_linked_worktrees(word);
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
      const std::string name = key.substr(key.rfind('.') + 1);
      if (is_listed(kCommandKeys, name) && !key.starts_with("alias."))
        pin_command(*value, is_listed(kStatusKeys, name));
      if (const auto include = git::parse_include({key, value}, file, protection_.user_home)) {
        pin(include->file, kConfigRule);
        if (depth < git::kMaxIncludeDepth) TRY(pin_what_config_names(include->file, depth + 1));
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
