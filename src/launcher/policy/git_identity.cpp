// The user's own git config stays closed, since it may hold tokens. A copy of its harmless part is seeded instead.

#include <linux/openat2.h>

#include <dirent.h>
#include <algorithm>
#include <set>

#include "common/base/glob.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/config.hpp"
#include "common/protect/named_files.hpp"
#include "launcher/policy/ask_git.hpp"
#include "launcher/policy/settings.hpp"
#include "launcher/policy/view.hpp"

namespace beneath::policy {
namespace {

constexpr std::string_view kCarried =
    "user.name user.email user.useconfigonly author.name author.email committer.name committer.email "
    "init.defaultbranch core.autocrlf core.eol core.safecrlf core.whitespace core.quotepath core.abbrev "
    "core.commentchar pull.rebase pull.ff push.default push.autosetupremote push.followtags fetch.prune "
    "merge.conflictstyle merge.ff merge.log rebase.autosquash rebase.autostash rebase.updaterefs rerere.enabled "
    "rerere.autoupdate diff.algorithm diff.renames diff.colormoved diff.mnemonicprefix diff.noprefix "
    "branch.autosetupmerge branch.autosetuprebase branch.sort tag.sort commit.verbose commit.cleanup log.date "
    "log.decorate status.short status.branch status.showuntrackedfiles color.* advice.* i18n.* alias.* "
    "safe.directory filter.lfs.* commit.gpgsign tag.gpgsign gpg.format";
constexpr std::string_view kGitIgnoreSeed = ".config/git/ignore";
constexpr std::size_t kMaxSeedBytes = 1 << 20;

// An alias can hold anything: only plain git commands come along, and none with room for a credential.
bool is_plain_alias(std::string_view value) {
  std::string text = ascii_lower(trim(value));
  std::erase_if(text, [](char c) { return c == '"' || c == '\'' || c == '\\'; });
  std::ranges::replace_if(text, [](char c) { return c == '\t' || c == '\n'; }, ' ');
  if (text.empty() || text[0] < 'a' || text[0] > 'z' || text.find_first_of("!@/") != std::string::npos) return false;
  const auto holds = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  const std::string command = text.substr(0, text.find(' '));
  if (is_listed("config clone send-email imap-send svn p4", command)) return false;
  // These pass free text on to a server.
  if (is_listed("push fetch pull ls-remote", command) && (holds(" -o") || holds("="))) return false;
  return std::ranges::none_of(split("authorization bearer token passw secret credential cookie http. -option", ' '),
                              holds);
}

bool is_carried(const git::ConfigEntry& entry) {
  return is_listed(kCarried, entry.key) &&
         (!entry.key.starts_with("alias.") || is_plain_alias(entry.value.value_or("")));
}

std::string in_quotes(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) out += c == '\n' ? "\\n" : c == '"' || c == '\\' ? cat('\\', c) : cat(c);
  return out + '"';
}

std::string spell(const git::ConfigEntry& entry) {
  const std::size_t first = entry.key.find('.');
  const std::size_t last = entry.key.rfind('.');
  return cat('[', entry.key.substr(0, first),
             first == last ? "" : " " + in_quotes(entry.key.substr(first + 1, last - first - 1)), "]\n\t",
             entry.key.substr(last + 1), entry.value ? " = " + in_quotes(*entry.value) : "", '\n');
}

// The user's global config, as git would read it in one repository.
class UserConfig {
 public:
  explicit UserConfig(View& view) : view_(view), names_(view.spec.names) {}

  Result<> load() {
    // Git reads these for itself inside, but what they name may be found only from here.
    TRY(read("/etc/gitconfig", {.applies = false}));
    if (!names_.git_dir.empty()) {
      for (const std::string& file : {names_.common_dir + "/config", names_.git_dir + "/config.worktree"}) {
        TRY(read(file, {.applies = false, .trusted = false, .of_repository = true}));
      }
    }
    files_ = 0;
    const std::string top = config_home();
    if (!top.empty()) ignore_file_ = top + "/git/ignore";
    if (variable("GIT_CONFIG_GLOBAL").starts_with('/')) {
      TRY(read(std::string(variable("GIT_CONFIG_GLOBAL")), {}));
    } else {
      if (!top.empty()) TRY(read(top + "/git/config", {}));
      if (!user_home().empty()) TRY(read(user_home() + "/.gitconfig", {}));
    }
    if (has_conditions_ && !names_.git_dir.empty()) {
      auto listed = ask_git_for_global_config(view_);
      if (!listed && listed.error().code != Code::not_found) return Failure(listed.error());
      if (listed) entries_ = std::move(*listed);
    }
    for (const auto& [file, entry] : entries_) take(entry, trusted_.contains(file));
    return {};
  }

  std::string ignore_text() const { return read_named(ignore_file_); }

  std::string carried_text() const {
    std::string key = signing_key_;
    if (signs_with_ssh_ && (key.starts_with('/') || key.starts_with('~'))) {
      // ~/.ssh is closed, so the public half goes in as text. The private half stays with the key agent.
      key = trim(read_named(expand_home(key.ends_with(".pub") ? key : key + ".pub")));
      key = key.empty() || key.find('\n') != std::string::npos ? signing_key_ : "key::" + key;
    }
    return key.empty() ? carried_ : carried_ + spell({"user.signingkey", key});
  }

  bool signs_with_ssh() const { return signs_with_ssh_; }
  bool signs_with_gpg() const { return !signs_with_ssh_ && (signs_ || !signing_key_.empty()); }

 private:
  struct Source {
    int depth = 0;
    bool applies = true;  // If not, it only pins: the sandbox can switch branches and add remotes.
    bool trusted = true;  // If not, it cannot name a file to be copied in.
    bool of_repository = false;
  };

  Result<> read(const std::string& file, Source source) {
    constexpr int kMaxFiles = 200;
    if (source.depth > git::kMaxIncludeDepth || ++files_ > kMaxFiles) {
      if (source.of_repository) return {};
      return fail(Code::invalid_config, cat(file, ": git config includes go round in a circle"));
    }
    const Route route = trace_links(file);
    // The scanner follows those of the repository's files that it can see.
    const bool scanned = source.of_repository && view_.is_distrusted(file) && view_.is_distrusted(route.end);
    if (!scanned) view_.pin(route);
    if (!route.exists) return {};
    const auto entries = git::read_config(route.end);
    if (!entries && (scanned || entries.error().code != Code::invalid_config)) return {};
    if (!entries) return fail(Code::invalid_config, cat(file, ": ", entries.error().message));
    source.trusted = source.trusted && view_.trusts(route);
    if (source.trusted) trusted_.insert(file);
    for (const git::ConfigEntry& entry : *entries) {
      for (NamedFile& named : files_named_by(entry, names_.user_home)) {
        if (named.path.starts_with('/')) {
          add_absolute(named);
        } else if (!scanned) {
          view_.spec.names.named_outside.push_back(std::move(named));
        }
      }
      if (source.applies) entries_.push_back({file, entry});
      const auto include = git::parse_include(entry, file, user_home());
      if (!include) continue;
      has_conditions_ |= source.applies && !include->condition.empty();
      const bool holds = include->condition.empty() || would_hold_after_init(include->condition, file);
      TRY(read(include->file, {source.depth + 1, source.applies && holds, source.trusted, source.of_repository}));
    }
    return {};
  }

  // It may lead into a writable place by links that the sandbox cannot see.
  void add_absolute(const NamedFile& named) {
    const auto add = [&](NamedFile::Kind kind, const std::string& path) {
      if (view_.is_distrusted(path)) view_.spec.names.named_outside.push_back({kind, path});
    };
    const Route route = trace_links(named.path);
    for (const Link& link : route.links) add(named.kind, link.path);
    add(named.kind, route.end);
    if (named.kind != NamedFile::Kind::hooks || view_.is_distrusted(route.end)) return;
    for (const DirEntry& hook : entries_of(route.end)) {
      if (hook.type == DT_LNK) add_absolute({NamedFile::Kind::script, join_path(route.end, hook.name)});
    }
  }

  void take(const git::ConfigEntry& entry, bool trusted) {
    const std::string& key = entry.key;
    const std::string value = entry.value.value_or("");
    if (key == "core.excludesfile" && trusted) {
      const std::string path = git::parse_path(value, user_home());
      if (!value.starts_with(":(optional)") || ::access(path.c_str(), F_OK) == 0) ignore_file_ = path;
    }
    if (key == "user.signingkey" && trusted) signing_key_ = value;
    if (key == "commit.gpgsign") signs_ = git::parse_boolean(entry.value) != false;
    if (key == "gpg.format") signs_with_ssh_ = value == "ssh";
    if (is_carried(entry)) carried_ += spell(entry);
  }

  // Where there is no repository yet git cannot be asked, and of all conditions only this one can be foreseen.
  bool would_hold_after_init(const std::string& condition, const std::string& file) const {
    const bool ignore_case = condition.starts_with("gitdir/i:");
    if (!ignore_case && !condition.starts_with("gitdir:")) return false;
    std::string pattern = git::parse_path(condition.substr(condition.find(':') + 1), names_.user_home);
    if (pattern.starts_with("./")) pattern.replace(0, 1, parent_of(trace_links(file).end));
    if (pattern.ends_with('/')) pattern += "**";
    // The links in its plain part are followed, as they would be on the user's way to the root.
    pattern = pattern.starts_with('/') ? trace_links(pattern).end.substr(1) : "**/" + pattern;
    const std::string git_dir = names_.root.substr(1) + "/.git";
    const auto glob = Glob::compile(ignore_case ? ascii_lower(pattern) : pattern, Glob::Dialect::git);
    return glob && glob->matches(ignore_case ? ascii_lower(git_dir) : git_dir);
  }

  std::string read_named(const std::string& path) const {
    if (!path.starts_with('/') || ::access(path.c_str(), F_OK) != 0) return "";
    const Route route = trace_links(path);
    if (view_.planted_link(route) != nullptr) return "";
    const Fd file = open_resolved(AT_FDCWD, route.end.c_str(), O_RDONLY | O_NONBLOCK, 0, RESOLVE_NO_SYMLINKS);
    return file ? read_all(file.get(), kMaxSeedBytes).value_or("") : "";
  }

  View& view_;
  const Protection& names_;
  std::vector<ListedEntry> entries_;
  std::set<std::string> trusted_;
  bool has_conditions_ = false;
  std::string carried_;
  std::string ignore_file_;
  std::string signing_key_;
  bool signs_ = false;
  bool signs_with_ssh_ = false;
  int files_ = 0;
};

// gpg needs the public keys, and finds its agent by a name in its own directory.
void lead_to_gpg_agent(View& view) {
  const bool usual = !variable("GNUPGHOME").starts_with('/');
  const std::string top = usual ? user_home() + "/.gnupg" : std::string(variable("GNUPGHOME"));
  const Route keys = trace_links(top + "/pubring.kbx");
  if (!view.trusts(keys)) return;
  const std::string sockets = cat("/run/user/", ::geteuid(), "/gnupg");
  const std::string agent = (usual && ::access(sockets.c_str(), F_OK) == 0 ? sockets : top) + "/S.gpg-agent";
  view.spec.grants.push_back({keys.end});
  view.spec.seeds.push_back({Seed::Kind::symlink, ".gnupg/pubring.kbx", keys.end});
  view.spec.seeds.push_back({Seed::Kind::symlink, ".gnupg/S.gpg-agent", agent});
}

}  // namespace

Result<> add_git_identity(View& view) {
  UserConfig config(view);
  TRY(config.load());
  std::vector<Seed>& seeds = view.spec.seeds;
  seeds.push_back({Seed::Kind::file, ".config/git/config", config.carried_text()});
  seeds.push_back({Seed::Kind::file, std::string(kGitIgnoreSeed), config.ignore_text()});
  // With this file there, `git config --global` writes to it, and not to the one that each run replaces.
  seeds.push_back({Seed::Kind::file_if_missing, ".gitconfig", ""});
  // The socket stays closed, but with its name the attempt is seen and can be explained.
  const std::string_view agent = variable("SSH_AUTH_SOCK");
  if (config.signs_with_ssh() && !agent.empty()) view.set_variable("SSH_AUTH_SOCK", agent);
  if (config.signs_with_gpg()) lead_to_gpg_agent(view);
  return {};
}

}  // namespace beneath::policy

namespace beneath {

std::string global_git_ignore(const Spec& spec) {
  const auto seed = std::ranges::find(spec.seeds, policy::kGitIgnoreSeed, &Seed::path);
  return seed == spec.seeds.end() ? "" : seed->content;
}

}  // namespace beneath
